"""Named parameters as independent columns, for a sampler that moves each by its own table.

The columns of a joint prior, such as a Dirichlet, hold standard normal coordinates, and are turned
into its values only for the user's eyes.
"""

from __future__ import annotations

import math

import numpy as np

from ggs._arrays import Vector
from ggs.model._maps import Priors
from ggs.model.parameter_kinds import Separate
from ggs.model.parameters import Parameters, transform_of

_NEAR = 1e-100  # to a bound at zero


class PriorColumns:
    """A table for each value of some parameters.

    Attributes
    ----------
    joint : bool
        Whether some columns differ from the values.
    transform : Transform
        From columns to values.
    """

    def __init__(self, parameters: Parameters) -> None:
        self.labels, self.parameters = parameters.labels, parameters
        self.tables = [table for one in parameters.each for table in one.tables()]
        self.joint = not all(isinstance(one, Separate) for one in parameters.each)
        rules = [rule for one in parameters.each for rule in one.column_rules()]
        self.transform = transform_of(rules, padded=True)

    def values(self, columns: Vector) -> Vector:
        """The values for each row of columns."""
        return self.transform(np.ascontiguousarray(columns))[0] if self.joint else columns

    def scores(self, values: Vector) -> Vector:
        """The normal scores of the columns that give one row of values; NaN if none do."""
        parts = zip(self.parameters.each, self.parameters.layout.slots, strict=True)
        columns = [x for one, slot in parts for x in one.columns(values[slot.start : slot.stop])]
        priors = Priors(self.tables)
        z = np.empty(len(columns))
        for i, table in enumerate(self.tables):
            # A bound of the support is a fair start, though no draw lies quite on it.
            near = np.clip(columns[i], *np.nextafter(table.x[[0, -1]], table.x[[-1, 0]]))
            close = not table.discrete and math.isclose(near, columns[i], abs_tol=_NEAR)
            z[i] = priors.scores(i, np.array([near if close else columns[i]]))[0]
        return z
