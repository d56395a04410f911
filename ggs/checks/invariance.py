"""Testing any sampler from exact draws: steps of a right one leave their distribution alone."""

from __future__ import annotations

import itertools
import math
import numbers
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ggs._arrays import Vector
from ggs._records import as_plain
from ggs.errors import SamplerError, show
from ggs.generalized._states import copy_of, key_of
from ggs.generalized.kernel import StateSampler
from ggs.generalized.monitored import named, parts_of
from ggs.run.options import Seed, whole_number
from ggs.run.sampler import Sampler

MAX_DRAWS = 10**7
# Every comparison costs time, and a little power.
_MOST_QUANTITIES = 300
_MOST_PARTS = 60  # the coordinates, keys, members or values of one thing that are looked at
_MOST_PAIRED = 16
_CUTS = (0.005, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 0.995)
_LEAST_COUNT = 20  # of a value, for the normal approximation to its frequency
_DIGITS = 9  # beyond which differences are put down to rounding

Series = tuple[str, Vector]  # a name, and its values before the steps and then after them


class Drift(NamedTuple):
    """A feature of the distribution, its value before and after the steps, and a p-value."""

    what: str
    before: float
    after: float
    p_value: float


@dataclass(frozen=True, repr=False)
class Invariance:
    """The verdict of `check_invariance`. It is true if the sampler passed.

    Attributes
    ----------
    p_value : float
        The smallest p-value, multiplied by the number of comparisons.
    drifted : list of Drift
        For each quantity that changed, the feature that changed most clearly; the worst first.
    moved : float
        The share of the draws that ended somewhere else.
    comparisons : int
        How many features were compared.
    fault : str or None
        The inconsistency at which the sampler itself stopped, if it did.
    """

    p_value: float
    drifted: list[Drift]
    moved: float
    comparisons: int
    fault: str | None = None

    @property
    def passed(self) -> bool:
        """Whether the draws moved and nothing drifted."""
        return self.moved > 0 and not self.drifted

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        if self.fault:
            return f"FAILED: {self.fault}."
        if not self.moved:
            return "FAILED: the sampler never moved, as far as any compared quantity shows."
        facts = (
            f"(p = {self.p_value:.2g} over {self.comparisons} comparisons; "
            f"{self.moved:.1%} of the draws moved)"
        )
        if self.passed:
            return f"Passed: nothing drifted {facts}."
        rows = [
            f"  {one.what} went from {one.before:.4g} to {one.after:.4g} (p = {one.p_value:.1g})"
            for one in self.drifted[:8]
        ]
        return "\n".join([f"FAILED: the sampler does not keep its target {facts}.", *rows])


def check_invariance(
    sampler: Sampler[Any, Any] | Callable[[Any, np.random.Generator], Any],
    draw_exact: Callable[[np.random.Generator], Any],
    *,
    statistics: Mapping[str, Callable[[Any], Any]] | None = None,
    draws: int = 20_000,
    steps: int = 5,
    alpha: float = 1e-3,
    rng: Seed = None,
) -> Invariance:
    """Test whether a sampler leaves its target unchanged, and say what drifted if not.

    It takes a few steps from each of many exact draws, and compares the ends with the starts: the
    log density, the numbers, lengths, members and values found in the states, and pairs of those.

    Parameters
    ----------
    sampler
        Any ggs sampler, or a function ``step(x, rng)`` that returns the next state.
    draw_exact
        ``draw_exact(rng)`` returns one independent draw from the target.
    statistics
        Further functions of a state to compare, by name, beside the sampler's own.
    draws, steps
        How many exact draws, and how many steps from each. More of either finds smaller faults.
    alpha
        The chance that a right sampler fails.
    rng
        An int, ``SeedSequence`` or ``Generator``.

    Returns
    -------
    Invariance
        True if the sampler passed, so that ``assert check_invariance(...)`` is a test.
    """
    draws, steps = whole_number("draws", draws, 100, MAX_DRAWS), whole_number("steps", steps)
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1, not {alpha!r}")
    if not callable(draw_exact):
        raise TypeError(f"draw_exact must be a function of a generator, not {show(draw_exact)}")
    generator = np.random.default_rng(rng)
    step = _stepper(sampler, generator, steps)
    states = [copy_of(draw_exact(generator)) for _ in range(draws)]
    try:
        states += [step(copy_of(x)) for x in states]
    except SamplerError as error:
        return Invariance(0.0, [], 0.0, 0, str(error))

    own = sampler._statistics if isinstance(sampler, StateSampler) else {}
    series: list[Series] = []
    for name, function in {**own, **(statistics or {})}.items():
        series += named(name, np.array([function(copy_of(x)) for x in states], float), _MOST_PARTS)
    series += itertools.islice(_quantities(states), _MOST_QUANTITIES)
    if isinstance(sampler, Sampler):
        start = sampler._open if isinstance(sampler, StateSampler) else sampler.start
        values = [as_plain(start(copy_of(x), generator)).get("log_density", 0) for x in states]
        # Rounding must not tell equal densities apart.
        series.append(("log_density", np.array(values, float).reshape(len(states)).round(_DIGITS)))
    return _compare(series, draws, alpha)


def _stepper(sampler: Any, rng: np.random.Generator, steps: int) -> Callable[[Any], Any]:
    if hasattr(sampler, "step"):
        return lambda x: sampler.step(x, rng, steps)
    if not callable(sampler):
        raise TypeError(f"expected a ggs sampler or a function step(x, rng), not {show(sampler)}")

    def repeat(x: Any) -> Any:
        for _ in range(steps):
            x = sampler(x, rng)
        return x

    return repeat


def _quantities(states: list[Any]) -> Iterator[Series]:
    """The numbers to be found in states, outermost first. NaN stands where a state lacks one."""
    queue: deque[tuple[str, list[Any]]] = deque([("x", states)])
    room = _MOST_QUANTITIES
    while queue:
        name, values = queue.popleft()
        values = [x.item() if getattr(x, "shape", None) == () else x for x in values]
        kinds = set(map(type, values))
        if numeric := {kind for kind in kinds if issubclass(kind, numbers.Real)}:
            yield name, np.array([x if type(x) in numeric else math.nan for x in values], float)
        if not any(issubclass(kind, float) for kind in kinds):
            yield from _frequencies(f"{name} = ", "", [[_countable(x)] for x in values])
        if sets := {kind for kind in kinds if issubclass(kind, Set)}:
            members = [x if type(x) in sets else () for x in values]
            yield from _totals(name, members)
            yield from _frequencies("", f" in {name}", members)
        elif others := kinds - numeric - {type(None)}:
            parts = [parts_of(x) if type(x) in others else () for x in values]
            yield from _totals(name, [x.values() if type(x) is dict else x for x in parts])
            places = (x if type(x) is dict else range(min(len(x), _MOST_PARTS)) for x in parts)
            counts = Counter(itertools.chain.from_iterable(places))
            for key, _ in counts.most_common(min(room, _MOST_PARTS)):
                queue.append((f"{name}[{key!r}]", [_part(x, key) for x in parts]))
                room -= 1


def _part(parts: Any, key: Any) -> Any:
    if type(parts) is dict:
        return parts.get(key)
    return parts[key] if type(key) is int and 0 <= key < len(parts) else None


def _countable(x: Any) -> Any:
    """What stands for a value when equal values are counted; None if it is not to be counted."""
    if isinstance(x, np.ndarray) and (x.size > _MOST_PARTS or x.dtype.kind == "f"):
        return None
    try:
        return key_of(x)
    except TypeError:
        return None


def _frequencies(before: str, after: str, groups: list[Any]) -> Iterator[Series]:
    for value, count in Counter(itertools.chain.from_iterable(groups)).most_common(_MOST_PARTS):
        if value is not None and count >= _LEAST_COUNT:
            yield before + show(value) + after, np.array([value in one for one in groups], float)


def _totals(name: str, groups: list[Any]) -> Iterator[Series]:
    yield f"len({name})", np.array([len(group) for group in groups], float)
    low, high, total = np.array([_extent(group) for group in groups], float).T
    if np.isfinite(low).any() and np.isfinite(total).all():
        # Under a constraint, the sum varies by rounding alone.
        if np.ptp(total) > 10.0**-_DIGITS * (np.nanmax(high) - np.nanmin(low)):
            yield f"sum({name})", total
        yield from [(f"min({name})", low), (f"max({name})", high)]


def _extent(group: Any) -> tuple[Any, Any, Any]:
    """The least, the greatest and the sum of a group of numbers."""
    if isinstance(group, np.ndarray):
        if group.size > _MOST_PARTS and group.dtype.kind in "fiub":
            return group.min(), group.max(), group.sum()
        group = group.ravel().tolist()
    if group and all(issubclass(kind, numbers.Real) for kind in set(map(type, group))):
        return min(group), max(group), sum(group)
    return math.nan, math.nan, 0


def _rounded(values: Vector) -> Vector:
    """Values on a fine grid, so that rounding errors do not split the points of a lattice."""
    low, high = np.quantile(values[np.isfinite(values)], [_CUTS[0], _CUTS[-1]])
    grid = math.ldexp(1, max(math.frexp(high - low)[1] - 32, -900))
    return np.round(values / grid) * grid


def _drift(what: str, values: Vector, shown: Vector | None = None) -> Drift:
    """A paired test that the mean of a bounded score is the same before and after."""
    before, after = values.reshape(2, -1)
    change = after - before
    spread = math.sqrt(2 * change @ change)
    means = (values if shown is None else shown).reshape(2, -1).mean(axis=1)
    p_value = math.erfc(abs(change.sum()) / spread) if spread else 1.0
    return Drift(what, float(means[0]), float(means[1]), max(p_value, 1e-300))


def _scores(values: Vector) -> Vector:
    """Mid-ranks with mean 0 and variance 1, which tame heavy tails."""
    _, index, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Vector = (counts.cumsum() - counts / 2)[index]
    ranks -= ranks.mean()
    return ranks / float(ranks.std())


def _features(name: str, values: Vector) -> list[Drift]:
    finite = np.isfinite(values)
    if np.isin(values, (0, 1)).all():
        return [_drift(f"P({name})", values)]
    if finite.all() and len(both := np.unique(values)) == 2:
        return [_drift(f"P({name} = {both[1]:.4g})", (values == both[1]).astype(float))]
    scores, shown = _scores(values), np.where(finite, values, values[finite].mean())
    found = [
        _drift(f"the mean of {name}", scores, shown),
        _drift(f"the variance of {name}", scores**2, (shown - shown.mean()) ** 2),
    ]
    relation = "exists and is <=" if np.isnan(values).any() else "<="
    for cut in np.unique(np.quantile(values[finite], _CUTS, method="lower")):
        found.append(_drift(f"P({name} {relation} {cut:.4g})", (values <= cut).astype(float)))
    return found


def _compare(series: list[Series], draws: int, alpha: float) -> Invariance:
    series = [(name, _rounded(values)) for name, values in series if np.isfinite(values).any()]
    series = [(name, values) for name, values in series if len(np.unique(values)) > 1]
    moved = np.zeros(draws, bool)
    for _, values in series:
        moved |= ~np.isclose(values[:draws], values[draws:], rtol=0, atol=0, equal_nan=True)
    groups = [_features(name, values) for name, values in series]
    plain = [(name, values) for name, values in series if " = " not in name][:_MOST_PAIRED]
    scored = [(name, _scores(values)) for name, values in plain]
    groups += [
        [_drift(f"the rank correlation of {first} and {second}", a * b)]
        for (first, a), (second, b) in itertools.combinations(scored, 2)
    ]
    comparisons = sum(map(len, groups))
    worst = [min(group, key=lambda one: one.p_value) for group in groups]
    worst = [one._replace(p_value=min(1.0, one.p_value * comparisons)) for one in worst]
    worst.sort(key=lambda one: one.p_value)
    drifted = [one for one in worst if one.p_value < alpha]
    return Invariance(worst[0].p_value if worst else 1.0, drifted, float(moved.mean()), comparisons)
