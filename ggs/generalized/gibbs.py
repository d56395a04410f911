"""The Gibbs sampler, whose blocks are drawn exactly or updated by other samplers."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from ggs._records import from_plain
from ggs.continuous.slice import SliceSampler
from ggs.errors import SamplerError, show
from ggs.generalized._generalized import Moves
from ggs.generalized._states import StateDensity, copy_of
from ggs.generalized.enumeration import Enumerator, Law, NotFinite
from ggs.generalized.kernel import Draw, Rng, StateSampler, Statistics, check_functions
from ggs.generalized.monitored import packed
from ggs.generalized.reversibility import Pair
from ggs.generalized.sampler import GeneralizedGibbsSampler
from ggs.generalized.trace import PythonState
from ggs.model._budget import Budget
from ggs.results.state import ChainState
from ggs.results.trace import Trace
from ggs.run.kernel import Criterion
from ggs.run.sampler import Sampler

AnySampler = Sampler[Any, Any]


class _Fatal(Exception):
    """Carries an error of the joint density past a block's sampler, which might count it as far."""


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

    def __init__(
        self, sampler: Callable[..., AnySampler], *arguments: Any, **keywords: Any
    ) -> None:
        check_functions(sampler=sampler)
        if sampler is SliceSampler and keywords.get("width") is None:
            keywords.setdefault("method", "doubling")  # a block has no warm-up to learn a scale in
        self._sampler, self._arguments, self._keywords = sampler, arguments, keywords

    def _draw(self, x: Any, key: Any, rng: Rng, density: StateDensity, sweeps: int) -> Any:
        whole = x

        def conditional(value: Any) -> float:
            nonlocal whole
            try:
                return density(whole := _put(x, key, value))
            except Exception as error:
                raise _Fatal(error) from None

        try:
            sampler = self._sampler(conditional, *self._arguments, **self._keywords)
            with Budget():  # the joint density spends from the run's, so its caller must not
                return _step(sampler, _get(x, key), rng, sweeps, density)[0]
        except _Fatal as carrier:
            (error,) = carrier.args
        except Exception as raised:
            error = raised
            vars(error)["point"] = whole  # not just the block's value
        error.add_note(f"The block being updated was {key!r}")
        raise error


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
        blocks: Mapping[Any, Draw | Block] | Sequence[Draw | AnySampler],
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

    def _start_of(self, row: dict[Any, Any]) -> Any:
        keys = [key[0] if isinstance(key, tuple) else key for key, _ in self._blocks]
        return row if any(isinstance(key, str) for key in keys) else super()._start_of(row)

    def _begin(self, x: Any, rng: Rng) -> PythonState:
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
            value, evaluations = _step(update, x, rng, sweeps, moves.density)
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
        return self._log_f(x)

    def criteria(self) -> list[Criterion]:
        return [Criterion("blocks move", self._stuck_blocks), *super().criteria()]

    def _stuck_blocks(self, trace: Trace, ess: float) -> dict[str, float]:
        # A constant counts as converged, but a continuous block is one only if it is stuck.
        short = {}
        for key, update in self._blocks:
            if isinstance(update, Block):
                last = packed([_get(trace.states[0].x, key)], lists=True)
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


def _step(
    sampler: AnySampler, x: Any, rng: Rng, sweeps: int, whole: StateDensity
) -> tuple[Any, int]:
    """The state after one step of a sampler within a chain, and the evaluations that it took."""
    if isinstance(rng, Enumerator):
        if not isinstance(sampler, StateSampler):
            raise NotFinite(f"it uses a {type(sampler).__name__}")
        return sampler.step(x, rng), 0
    if not isinstance(sampler, StateSampler):
        state = sampler.start(x, rng)
        if isinstance(state, ChainState):
            state.undefined = whole.tally or state.undefined
        tuning = sampler.first_tuning([state])
        if not whole.warming:
            tuning = sampler.freeze([state], tuning)
        new = sampler.advance(state, tuning, rng, 1, 1)["draws"][0]
        return new, from_plain(ChainState, state).evaluations
    state = sampler._open(x, rng)
    state.warming, state.undefined = whole.warming, whole.tally or state.undefined
    if isinstance(sampler, GeneralizedGibbsSampler):
        # Told how far the run has come, it checks its parts as it would alone.
        state.steps = sweeps * sampler._updates
    sampler._walk(state, rng, 1, 1)
    return sampler._point(state), state.evaluations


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
