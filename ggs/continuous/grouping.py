"""Which components of the proposal make up one mode."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ggs.continuous._mixture import CompiledTransform, Mixture
from ggs.continuous.domain import Domain
from ggs.continuous.mixture import Fit

_VALLEY = 0.7  # its depth in log density: two equal normals have it from 3.4 sds apart
_NEIGHBOURS = 6
_PLACES = np.linspace(0, 1, 13)[:, None]


def group(domain: Domain, fits: Sequence[Fit]) -> NDArray[np.int32]:
    """A label for each component. Two share it if a chain of lines with no valley joins them."""
    parts = [(fit, one) for fit in fits for one in fit.students]
    labels = np.arange(len(parts), dtype=np.int32)
    if len(parts) == 1:
        return labels
    compiled = {id(fit): CompiledTransform(domain, fit.transform) for fit in fits}
    centres = np.vstack([compiled[id(fit)].to_x(one.centre[None]) for fit, one in parts])
    whole = Mixture(domain, fits, np.array([fit.log_mass for fit in fits]))
    for i, (fit, one) in enumerate(parts):
        transform = compiled[id(fit)]
        u = transform.to_u(centres)[0]
        distances = np.linalg.norm((u - one.centre) @ one.inverse, axis=1)
        near = np.argsort(distances)[1 : 1 + _NEIGHBOURS]
        # The lines are straight where the component is, and so follow a curved ridge.
        lines = (one.centre + _PLACES * (u[near, None] - one.centre)).reshape(-1, u.shape[1])
        points = transform.to_x(lines)
        heights = (whole.at(points)[0] - transform.to_u(points)[1]).reshape(len(near), -1)
        rims = np.minimum(
            np.maximum.accumulate(heights, axis=1),
            np.maximum.accumulate(heights[:, ::-1], axis=1)[:, ::-1],
        )
        for j in near[(rims - heights).max(axis=1) < _VALLEY]:
            labels[labels == labels[j]] = labels[i]
    return np.unique(labels, return_inverse=True)[1].astype(np.int32)
