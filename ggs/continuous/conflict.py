"""The search for a mode far out in a prior's tail, where the data conflict with the prior.

Over the middle of a heavy-tailed prior such a likelihood is all but flat, so no climb leads out.
"""

from __future__ import annotations

import numpy as np

from ggs._arrays import Vector
from ggs.continuous.domain import LogDensity
from ggs.model._coordinates import Kind
from ggs.model.parameters import Parameters

_RATIO = 3  # of successive steps: one then lands within half its distance of any mode
_LIKELIHOOD_FALL = 2.0  # in the log, at which a walk ends: the data do not pull that way
_PRIOR_FALL = 200.0  # likewise, for a flat likelihood: it is at 1e43 scales of a Cauchy


def far_start(density: LogDensity, parameters: Parameters, draws: Vector) -> Vector | None:
    """A point along an open axis, beyond all ``draws``, at which the density rises again."""
    plain = np.array([rule.kind == Kind.PLAIN for rule in parameters.free])
    axes, sides = np.nonzero(np.isinf(parameters.bounds) & plain[:, None])
    if not axes.size:
        return None
    centre = draws[:1]
    top_prior, heights = parameters.transform(centre)[1], density(centre)
    top_likelihood = heights - top_prior
    # A coordinate is in units of its prior's scale.
    steps = (2 * sides - 1) * np.maximum(np.ptp(draws, axis=0)[axes], 1)
    heights = np.full(len(axes), np.inf)
    while axes.size:
        steps = steps * _RATIO
        points = np.repeat(centre, len(axes), axis=0)
        points[np.arange(len(axes)), axes] += steps
        log_prior, values = parameters.transform(points)[1], np.full(len(axes), -np.inf)
        if (near := log_prior > top_prior - _PRIOR_FALL).any():
            values[near] = density(points[near])
        if (rose := values > heights).any():
            return np.asarray(points[rose][values[rose].argmax()])
        going = near & (values >= log_prior + top_likelihood - _LIKELIHOOD_FALL)
        axes, steps, heights = axes[going], steps[going], values[going]
    return None
