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
_DRAWS = 128  # of a component, whose higher half stands for it
_AS_HIGH = 0.05  # in log density: the best of those draws come this near the top of a ridge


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
        peaks = [part.peak for part in parts]
        summits = [
            i for i, one in enumerate(peaks) if one.regular and (not i or one is not peaks[i - 1])
        ]
        links = list(_touching(density, parts, summits, rng))
        # A fit to the tail between two summits may touch both, and must not join them. But a summit
        # that is no higher than a piece that it touches is only a point of a ridge.
        level = {j for _, j, top in links if top > peaks[j].log_density - _AS_HIGH}
        summits = [i for i in summits if i not in level]
        for i, j, _ in links:
            if not (labels[i] in labels[summits] and labels[j] in labels[summits]):
                labels[labels == labels[j]] = labels[i]
    return np.unique(labels, return_inverse=True)[1].astype(np.int32)


def _level(density: Evaluator, parts: list[Fit], whole: Mixture) -> Iterator[tuple[int, int]]:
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


def _touching(
    density: Evaluator, parts: list[Fit], summits: list[int], rng: np.random.Generator
) -> Iterator[tuple[int, int, float]]:
    """A piece of a ridge, a shell or a tail; a part with no valley between their nearest high
    points; and the greatest log density in the piece."""
    domain, pieces = density.domain, [i for i in range(len(parts)) if i not in summits]
    if not pieces:
        return
    drawn = np.array([proposal(domain, [parts[i]]).sample(rng, _DRAWS) for i in pieces])
    values = density(drawn.reshape(-1, drawn.shape[2])).reshape(len(pieces), -1)
    high = {i: parts[i].peak.point[None] for i in summits}
    for i, points, heights in zip(pieces, drawn, values, strict=True):
        count = min(_DRAWS // 2, np.count_nonzero(heights >= parts[i].level))
        high[i] = points[np.argsort(-heights, kind="stable")[:count]]
    owners = np.repeat(list(high), [len(one) for one in high.values()])
    points, pairs = np.vstack(list(high.values())), []
    for i in (i for i in pieces if len(high[i])):
        u = CompiledTransform(domain, parts[i].transform).to_u(points)[0]
        student, own = parts[i].students[0], np.flatnonzero(owners == i)
        z = (u - student.centre) @ student.inverse
        squares = np.einsum("ij,ij->i", z, z)
        distances = squares[:, None] + squares[own] - 2 * z @ z[own].T
        order = np.argsort(distances.min(axis=1))
        firsts = order[np.sort(np.unique(owners[order], return_index=True)[1])]
        pairs += [(own[distances[k].argmin()], k) for k in firsts[1 : 1 + _NEIGHBOURS]]
    starts, ends = np.array(pairs, int).reshape(-1, 2).T
    joined = ~divided(density, domain, points[starts], points[ends])
    tops = dict(zip(pieces, values.max(axis=1), strict=True))
    for i, j in zip(owners[starts[joined]], owners[ends[joined]], strict=True):
        yield i, j, tops[i]
