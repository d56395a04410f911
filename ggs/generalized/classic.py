"""Metropolis-Hastings, reversible jump and Gibbs, each a choice of Q-step, R-sets and s."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from ggs.continuous.slice import SliceSampler
from ggs.errors import SamplerError, show
from ggs.generalized import audit
from ggs.generalized._generalized import Moves
from ggs.generalized._states import StateDensity, copy_of
from ggs.generalized.audit import Pair
from ggs.generalized.outcomes import Law, NotFinite, Outcomes
from ggs.generalized.sampler import GeneralizedGibbsSampler, PairFunction
from ggs.generalized.states import Rng, StateSampler, Statistics, check_functions
from ggs.generalized.watched import packed
from ggs.model.density import as_number
from ggs.results.trace import Trace
from ggs.run.sampler import Sampler

Draw = Callable[[Any, Rng], Any]


class MetropolisHastings(GeneralizedGibbsSampler):
    """Proposes a state y, and accepts it with probability min(1, f(y) q(y, x) / f(x) q(x, y)).

    Parameters
    ----------
    log_density
        ``log_density(x)``, up to a constant. A state may be any Python object.
    propose
        ``propose(x, rng)`` draws y.
    log_q
        ``log_q(x, y)`` is the log density of proposing y from x. Leave it out only if the proposal
        is symmetric.
    statistics, names
        As for `GeneralizedGibbsSampler`.
    """

    _trusted = True

    def __init__(
        self,
        log_density: Callable[[Any], Any],
        propose: Draw,
        log_q: PairFunction | None = None,
        *,
        statistics: Statistics | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        check_functions(propose=propose)
        super().__init__(
            log_density, propose, log_q, _swap, s="metropolis", statistics=statistics, names=names
        )


def _swap(x: Any, y: Any) -> list[Pair]:
    return [(x, y), (y, x)]


class ReversibleJump(GeneralizedGibbsSampler):
    """Green's sampler: draws u, maps (x, u) to (x', u') of any dimension, and accepts or not.

    Parameters
    ----------
    log_density
        ``log_density(x)``, with every constant that differs between dimensions.
    propose
        ``propose(x, rng)`` draws u: the kind of move, and the random numbers that it needs.
    log_q
        ``log_q(x, u)`` is the log density of that draw, the chance of the kind included.
    jump
        ``jump(x, u)`` returns ``(x', u')``, where u' is the draw that would jump back, or None if
        the move is impossible.
    log_jacobian
        ``log_jacobian(x, u)`` is log |det d(x', u') / d(x, u)|. Leave it out only if the jump
        merely rearranges its numbers.
    statistics
        As for `GeneralizedGibbsSampler`.
    """

    _trusted = True
    _packs = False

    def __init__(
        self,
        log_density: Callable[[Any], Any],
        propose: Draw,
        log_q: PairFunction,
        jump: PairFunction,
        log_jacobian: PairFunction | None = None,
        *,
        statistics: Statistics | None = None,
    ) -> None:
        check_functions(propose=propose, jump=jump)
        self._jump = jump
        self._log_jacobian: Any = log_jacobian
        if log_jacobian is not None:
            check_functions(log_jacobian=log_jacobian)
        log_g = None if log_jacobian is None else self._half_jacobian
        super().__init__(
            log_density, propose, log_q, self._both_ends,
            s="metropolis", log_g=log_g, statistics=statistics,
        )  # fmt: skip

    def _both_ends(self, x: Any, u: Any) -> list[Pair]:
        if (end := self._jump(copy_of(x), copy_of(u))) is None:
            return [(x, u)]
        if not isinstance(end, tuple) or len(end) != 2:
            raise SamplerError(f"jump must return a pair (x, u) or None, not {show(end)}")
        return [(x, u), copy_of(end)]

    def _half_jacobian(self, x: Any, u: Any) -> float:
        # The two ends' Jacobians are reciprocals, so the ratio of their g is the whole Jacobian.
        return -0.5 * as_number(self._log_jacobian(x, u))

    def _check_reverse(self, mine: Moves, theirs: Moves, weights: list[float], other: int) -> None:
        start, end = mine.members
        back = self._both_ends(*end)[1:]
        if not back or audit.Listing(back, beside=end).find(start) is None:
            raise SamplerError(
                f"a second jump must undo the first, but {show(start)} jumps to {show(end)}, "
                f"and that to {show(back[0] if back else None)}"
            )
        if self._log_jacobian is not None:
            there, home = (as_number(self._log_jacobian(*copy_of(one))) for one in (start, end))
            if not math.isclose(there, -home, rel_tol=1e-4, abs_tol=1e-4):
                raise SamplerError(
                    f"log_jacobian must change sign for the jump back, but is {there:.6g} at "
                    f"{show(start)} and {home:.6g} at {show(end)}"
                )


class Block:
    """A block of a `GibbsSampler` that another sampler updates.

    ``Block(ggs.MetropolisHastings, propose)`` takes one step of ``ggs.MetropolisHastings(
    conditional, propose)``, where ``conditional(value)`` is the log density of the whole state
    with that value in the block.

    Parameters
    ----------
    sampler
        A sampler class, or any function that makes a sampler from a log density.
    *arguments, **keywords
        Its further arguments.
    """

    def __init__(self, sampler: Callable[..., Sampler], *arguments: Any, **keywords: Any) -> None:
        check_functions(sampler=sampler)
        if sampler is SliceSampler and keywords.get("width") is None:
            keywords.setdefault("method", "doubling")  # a block has no warm-up to learn a scale in
        self._sampler, self._arguments, self._keywords = sampler, arguments, keywords

    def _draw(self, x: Any, key: Any, rng: Rng, density: StateDensity, sweeps: int) -> Any:
        whole = x

        def conditional(value: Any) -> float:
            nonlocal whole
            return density(whole := _put(x, key, value))

        try:
            sampler = self._sampler(conditional, *self._arguments, **self._keywords)
            return _step(sampler, _get(x, key), rng, sweeps)[0]
        except Exception as error:
            error.add_note(f"The block being updated was {key!r}")
            vars(error)["point"] = whole  # not just the block's value
            raise


class GibbsSampler(GeneralizedGibbsSampler):
    """Updates one block of the state at a time, given the rest.

    Parameters
    ----------
    log_density
        The joint ``log_density(x)``, up to a constant.
    blocks
        A dict from a place in the state to its update. The place is a key of a dict state, an
        index of an array, list or tuple, or a tuple of several. The update is a `Block`, or a
        function ``draw(x, rng)`` that returns an exact draw of that place given the rest.

        For any other state, a list of updates of the whole: samplers of the same target, or
        functions ``update(x, rng)`` that return the new state.
    scan
        With ``"fixed"`` a step updates every block in order; with ``"random"``, one at random.
    statistics, names
        As for `GeneralizedGibbsSampler`. The numbers in a dict state are named by their keys.
    """

    _trusted = True

    def __init__(
        self,
        log_density: Callable[[Any], Any],
        blocks: Mapping[Any, Draw | Block] | Sequence[Draw | Sampler],
        *,
        scan: Literal["fixed", "random"] = "fixed",
        statistics: Statistics | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        if scan not in ("fixed", "random"):
            raise ValueError(f"scan must be 'fixed' or 'random', not {show(scan)}")
        if not isinstance(blocks, Mapping | Sequence) or not blocks:
            raise TypeError(f"blocks must be a dict or a list of updates, not {show(blocks)}")
        places = blocks.items() if isinstance(blocks, Mapping) else [(..., one) for one in blocks]
        self._blocks = [(key, _checked(key, update)) for key, update in places]
        count = len(self._blocks)
        self._fixed = scan == "fixed"
        self._updates = count if self._fixed else 1
        super().__init__(
            log_density,
            (lambda x, y, rng: (y + 1) % count)
            if self._fixed
            else (lambda x, y, rng: int(rng.integers(count))),
            None,
            lambda x, y: functools.partial(self._update, x, y),
            first_y=lambda x, rng: count - 1,
            statistics=statistics,
            names=names,
        )

    def _begin(self, x: Any, rng: Rng) -> dict[str, Any]:
        for key, _ in self._blocks:
            try:
                _get(x, key)
            except (LookupError, TypeError):
                raise ValueError(f"the start {show(x)} has no block {key!r}") from None
        return super()._begin(x, rng)

    def _update(self, x: Any, y: int, rng: Rng, moves: Moves) -> Pair:
        key, update = self._blocks[y]
        sweeps = (moves.step - 1) // len(self._blocks)
        if isinstance(update, Block):
            value = update._draw(x, key, rng, moves.density, sweeps)
        elif isinstance(update, Sampler):
            value, evaluations = _step(update, x, rng, sweeps)
            moves.density.evaluations += evaluations
        elif (value := update(copy_of(x), rng)) is None:
            raise SamplerError(f"the update of block {y if key is ... else key!r} returned None")
        return _put(x, key, copy_of(value)), y

    def _laws(self) -> list[Callable[[Any], Law]]:
        # A step leaves no memory of the last block, so the exact chain is on x alone.
        def law(last: int, x: Any) -> Law:
            return [(new, p) for (new, _), p in self._pair_law((x, last))]

        return [functools.partial(law, y - 1) for y in range(self._updates)]

    def _log_target(self, x: Any) -> float:
        return StateSampler._log_target(self, x)

    def shortfall(self, trace: Trace, ess: float) -> dict[str, float]:
        # A constant counts as converged, but a continuous block is one only if it is stuck.
        short = super().shortfall(trace, ess)
        for key, update in self._blocks:
            if isinstance(update, Block):
                last = packed([_get(trace.states[0]["x"], key)], lists=True)
                same = (np.array_equal(last[0], _get(x, key)) for x in trace.draws[0])
                if last.dtype.kind == "f" and all(same):
                    short[f"block {key!r} never moved"] = math.inf
        return short

    def settings(self) -> dict[str, Any]:
        places = [repr(key) for key, _ in self._blocks]
        return {**super().settings(), "scan": self._fixed, "blocks": places}


def _checked(key: Any, update: Any) -> Any:
    if isinstance(update, type) and issubclass(update, Sampler):
        return Block(update)
    if isinstance(update, Sampler) and key is not ...:
        raise TypeError(
            f"the density of block {key!r} changes with the rest of the state, so give the "
            f"sampler's class: ggs.Block(ggs.{type(update).__name__}, its other arguments)"
        )
    if not isinstance(update, Sampler | Block):
        check_functions(**{"a block's update": update})
    return update


def _step(sampler: Sampler, x: Any, rng: Rng, sweeps: int) -> tuple[Any, int]:
    """The state after one step of a sampler, and the evaluations that it took."""
    if isinstance(rng, Outcomes):
        if not isinstance(sampler, StateSampler):
            raise NotFinite(f"it uses a {type(sampler).__name__}")
        return sampler.step(x, rng), 0
    if not isinstance(sampler, StateSampler):
        state = sampler.start(x, rng)
        return sampler.advance(state, None, rng, 1, 1)["draws"][0], state.get("evaluations", 0)
    state = sampler._open(x, rng)
    if isinstance(sampler, GeneralizedGibbsSampler):
        # Told how far the run has come, it audits its parts as it would alone.
        state["steps"] = sweeps * sampler._updates
    sampler._walk(state, rng, 1, 1)
    return sampler._point(state), state["evaluations"]


def _several(x: Any, key: Any) -> bool:
    """Whether a key names several places, rather than one of a dict or of a matrix."""
    if not isinstance(key, tuple):
        return False
    return x.ndim == 1 if isinstance(x, np.ndarray) else not (isinstance(x, dict) and key in x)


def _get(x: Any, key: Any) -> Any:
    if key is ...:
        return x
    if not _several(x, key):
        return x[key]
    return x[list(key)] if isinstance(x, np.ndarray) else tuple(x[one] for one in key)


def _put(x: Any, key: Any, value: Any) -> Any:
    """A new state with the value in its place."""
    if key is ...:
        return value
    if isinstance(x, np.ndarray):
        place = list(key) if _several(x, key) else key
        if (value := np.asarray(value)).size != np.size(x[place]):
            raise SamplerError(f"the update of block {key!r} returned {show(value)}: wrong size")
        # An integer start must not round the draws, and a mask must stay a mask.
        fits = x.dtype.kind == "f" or (
            value.dtype.kind != "f" and (value.astype(x.dtype) == value).all()
        )
        new = x.astype(x.dtype if fits else np.result_type(x, value))
        new[place] = value.reshape(np.shape(x[place]))
        return new
    entries = list(x) if isinstance(x, tuple) else x.copy()
    if not _several(x, key):
        entries[key] = value
    elif hasattr(value, "__len__") and len(value) == len(key):
        for one, part in zip(key, value, strict=True):
            entries[one] = part
    else:
        raise SamplerError(f"the update of block {key!r} returned {show(value)}: wrong size")
    return getattr(x, "_make", tuple)(entries) if isinstance(x, tuple) else entries
