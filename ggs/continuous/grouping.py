"""Which components of the proposal make up one mode."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ggs.continuous._mixture import CompiledTransform, Mixture
from ggs.continuous.climb import divided, has_valley
from ggs.continuous.domain import Evaluator
from ggs.continuous.mixture import Fit, proposal

_NEIGHBOURS = 4
_PLACES = np.linspace(0, 1, 13)[:, None]
_DRAWS = 400
# The share of a component's draws that are likelier under another, from which the two are one
# mode. Two equal normals have it from 4.3 sds apart.
_OVERLAP = 0.015
_MOST_RATIO = 1.0  # of the density to the mixture, as a log, by which such a draw is weighted

Links = Iterator[tuple[int, int]]


def group(density: Evaluator, fits: Sequence[Fit], rng: np.random.Generator) -> NDArray[np.int32]:
    """A label for each component. Two share it if a chain of others joins them with no valley."""
    parts = [
        replace(fit, students=[replace(one, log_share=0)], log_mass=fit.log_mass + one.log_share)
        for fit in fits
        for one in fit.students
    ]
    labels = np.arange(len(parts))
    if len(parts) > 1:
        whole = Mixture(density.domain, parts, np.array([part.log_mass for part in parts]))
        for i, j in _level(density, parts, whole):
            labels[labels == labels[j]] = labels[i]
        # A fit to the tail between two summits may touch both, and must not join them.
        peaks = [part.peak for part in parts]
        summits = [
            i for i, one in enumerate(peaks) if one.regular and (not i or one is not peaks[i - 1])
        ]
        for i, j in [*_overlapping(density, parts, whole, rng), *_on_a_slope(density, parts)]:
            if not (labels[i] in labels[summits] and labels[j] in labels[summits]):
                labels[labels == labels[j]] = labels[i]
    return np.unique(labels, return_inverse=True)[1].astype(np.int32)


def _level(density: Evaluator, parts: list[Fit], whole: Mixture) -> Links:
    """Neighbours between whose centres the mixture has no valley."""
    transforms = [CompiledTransform(density.domain, part.transform) for part in parts]
    students = [part.students[0] for part in parts]
    centres = np.vstack([t.to_x(s.centre[None]) for t, s in zip(transforms, students, strict=True)])
    for i, (transform, one) in enumerate(zip(transforms, students, strict=True)):
        u = transform.to_u(centres)[0]
        near = np.argsort(np.linalg.norm((u - one.centre) @ one.inverse, axis=1))[: 1 + _NEIGHBOURS]
        # The lines are straight where the component is, and so follow a curved ridge.
        lines = (one.centre + _PLACES * (u[near, None] - one.centre)).reshape(-1, u.shape[1])
        points = transform.to_x(lines)
        heights = (whole.at(points)[0] - transform.to_u(points)[1]).reshape(len(near), -1)
        yield from ((i, j) for j in near[~has_valley(heights) & np.isfinite(heights).all(axis=1)])


def _overlapping(
    density: Evaluator, parts: list[Fit], whole: Mixture, rng: np.random.Generator
) -> Links:
    """Pieces of a curved ridge or a shell, which meet at their ends."""
    for i, part in enumerate(parts):
        if not part.peak.regular or (i and part.peak is parts[i - 1].peak):
            points = proposal(density.domain, [part]).sample(rng, _DRAWS)
            points = points[~np.isnan(points[:, 0])]
            heights, owners = whole.at(points)
            beyond = owners != i
            ratios = np.exp(np.minimum(density(points[beyond]) - heights[beyond], _MOST_RATIO))
            overlaps = np.bincount(owners[beyond], ratios) / _DRAWS
            yield from ((i, j) for j in np.argsort(-overlaps) if overlaps[j] > _OVERLAP)


def _on_a_slope(density: Evaluator, parts: list[Fit]) -> Links:
    """A fit to what heavier ones left out, from which the density itself rises to one of them."""
    for i, part in enumerate(parts):
        if i and not part.peak.regular and part.peak is not parts[i - 1].peak:
            own = part.peak.point[None]
            (j,) = proposal(density.domain, parts[:i]).at(own)[1]
            if not divided(density, density.domain, own, parts[j].peak.point[None])[0]:
                yield i, j
