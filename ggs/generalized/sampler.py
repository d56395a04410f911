"""The Generalized Gibbs Sampler: algorithm 1.1 of the paper, on any Python state."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from ggs._arrays import Vector
from ggs.errors import SamplerError, show
from ggs.generalized import reversibility
from ggs.generalized._generalized import Moves, Rule
from ggs.generalized._states import StateDensity, copy_of
from ggs.generalized.enumeration import Law, law_of
from ggs.generalized.kernel import Rng, StateSampler, Statistics, check_functions
from ggs.generalized.reversibility import Pair
from ggs.generalized.trace import PythonState
from ggs.model.density import as_number
from ggs.model.undefined import Undefined

PairFunction = Callable[[Any, Any], Any]

_RULES = {"plain": Rule.PLAIN, "metropolis": Rule.METROPOLIS, "max": Rule.MAX}
_SLACK = 1e-9  # for rounding in the user's s
_EARLY = 12  # q is costly to enumerate: it is checked before this step, then at powers of two


class Member(NamedTuple):
    """A pair of an R-set, as an s-function sees it.

    Its weight is f(x) q_x(y) g(x, y), scaled so that the largest in the set is 1.
    """

    x: Any
    y: Any
    weight: float


class GeneralizedGibbsSampler(StateSampler):
    """Draws an auxiliary value y (the Q-step), then moves within the R-set of (x, y).

    Parameters
    ----------
    log_density
        ``log_density(x)`` is log f(x), up to a constant. A state may be any Python object.
    q_step
        ``q_step(x, rng)`` draws y.
    log_q
        ``log_q(x, y)`` is the log density of that draw. None means that it is the same for all
        the pairs of an R-set.
    r_set
        ``r_set(x, y)`` lists the pairs ``(x, y)`` to which the chain may move, its own among them.
        Each must have that same R-set. For a set too large to list, return a function of ``rng``
        that draws a pair in proportion to its weight w = f q g.
    s
        The chain moves to another pair with probability s times that pair's weight.

        - ``"plain"``: s = 1 / W, where W is the total weight.
        - ``"metropolis"``: s = 1 / max(W - w, W - w'), which for two pairs is 1 / max(w, w').
        - ``"max"``: ``r_set`` returns two lists, with total weights W1 and W2, and s is
          1 / max(W1, W2) between them and 0 within (section 3 of the paper).
        - A symmetric function ``s(a, b, members)`` of two members of the R-set and the list of
          all. Each has ``.x``, ``.y`` and ``.weight``.
    log_g
        ``log_g(x, y)`` is the log of the factor g of section 1.2, which carries any Jacobian.
    first_y
        For a Q-step that depends on the last y, and is then called as ``q_step(x, y, rng)``:
        ``first_y(x, rng)`` draws the y that a chain starts with, and ``log_q`` is the Q-step's
        stationary density.
    statistics
        Functions of a state by name, each returning a number or a fixed count of numbers. They are
        recorded, and must converge.
    names
        The names of the coordinates, if states are arrays.

    Raises
    ------
    SamplerError
        During a run, if q, the R-sets or s are found to be inconsistent.
    """

    #: Whether ``r_set`` is ggs's own. It then changes nothing, lists the current pair first, and
    #: a function that it returns is also passed the `Moves`.
    _trusted = False
    #: Pairs of a Q-step and an R-step in one step of the chain.
    _updates = 1

    def __init__(
        self,
        log_density: Callable[[Any], Any],
        q_step: Callable[..., Any],
        log_q: PairFunction | None,
        r_set: PairFunction,
        *,
        s: Literal["plain", "metropolis", "max"]
        | Callable[[Member, Member, list[Member]], float] = "plain",
        log_g: PairFunction | None = None,
        first_y: Callable[[Any, Rng], Any] | None = None,
        statistics: Statistics | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        optional = {"log_q": log_q, "log_g": log_g, "first_y": first_y}
        check_functions(log_density=log_density, q_step=q_step, r_set=r_set)
        check_functions(**{name: one for name, one in optional.items() if one is not None})
        if not callable(s) and s not in list(_RULES):
            raise ValueError(f"s must be 'plain', 'metropolis', 'max' or a function, not {show(s)}")
        super().__init__(log_density, statistics, names)
        self._q_step, self._log_q, self._r_set, self._log_g = q_step, log_q, r_set, log_g
        self._first_y = first_y
        self._s: Any = s
        self._rule = int(Rule.CUSTOM if callable(s) else _RULES[s])

    def _begin(self, x: Any, rng: Rng) -> PythonState:
        state = super()._begin(x, rng)
        if self._first_y is not None:
            state.y = copy_of(self._first_y(copy_of(x), rng))
        return state

    def _walk(self, state: PythonState, rng: Rng, draws: int, thin: int) -> tuple[Any, Vector]:
        return Moves(self, state.density_of(self._log_density)).run(
            state, rng, draws, thin * self._updates
        )

    def settings(self) -> dict[str, Any]:
        return {**super().settings(), "s": self._rule}

    def _locate(self, pair: Pair, members: list[Pair]) -> int:
        if (index := reversibility.Listing(members).find(pair)) is None:
            raise SamplerError(
                f"the R-set of {show(pair)} must hold that pair itself, but is {show(members)}"
            )
        return index

    def _custom_row(self, pairs: list[Pair], weights: list[float], current: int) -> list[float]:
        members = [Member(*copy_of(pair), w) for pair, w in zip(pairs, weights, strict=True)]
        own, row = members[current], [0.0] * len(pairs)
        for i, other in enumerate(members):
            if i != current and other.weight > 0:
                s = as_number(self._s(own, other, members.copy()))
                if not s >= 0:
                    raise SamplerError(f"s must give probabilities, but is {s} for {show(own)}")
                back = as_number(self._s(other, own, members.copy()))
                if not math.isclose(s, back, rel_tol=_SLACK):
                    raise SamplerError(
                        f"s must be symmetric, but is {s:.6g} from {show(pairs[current])} to "
                        f"{show(pairs[i])} and {back:.6g} back"
                    )
                row[i] = s * other.weight
        if (moving := math.fsum(row)) > 1 + _SLACK:
            raise SamplerError(
                f"s must give probabilities, but those of leaving {show(pairs[current])} add up "
                f"to {moving:.6g}"
            )
        row[current] = max(1 - moving, 0)
        return row

    def _check_reversibility(self, moves: Moves, weights: list[float], step: int) -> int:
        """Check the open R-set from one other member's side; return the evaluations spent."""
        others = [i for i, weight in enumerate(weights) if weight > 0 and i != moves.current]
        try:
            listing = reversibility.Listing(moves.members) if others else None
        except TypeError:  # states that cannot be compared
            listing = None
        if listing is None:
            return 0
        other = others[step % len(others)]
        theirs = Moves(self, StateDensity(self._log_density, Undefined(), warming=True))
        reversibility.check_distinct(moves.members, listing)
        self._check_reverse(moves, theirs, weights, other)
        exact = self._first_y is None and not listing.continuous
        if exact and (step < _EARLY or not step & (step - 1)):
            reversibility.check_q(theirs, [moves.members[moves.current], moves.members[other]])
        return theirs.density.evaluations

    def _check_reverse(self, mine: Moves, theirs: Moves, weights: list[float], other: int) -> None:
        pair = mine.members[other]
        listed = theirs.open(*pair) is None
        fault = reversibility.unshared(mine, theirs, weights, other) if listed else "is not listed"
        if fault:
            raise SamplerError(
                f"all pairs of an R-set must have that same R-set. {show(pair)} is in the R-set "
                f"of {show(mine.members[mine.current])}, but its own {fault}"
            )

    def _after(self, x: Any, y: Any, log_density: float = math.nan) -> Law:
        """The exact law of the pair after the R-step from (x, y)."""
        moves = Moves(self, StateDensity(self._log_density))
        if (draw := moves.open(x, y)) is not None:
            return law_of(functools.partial(moves.draw_from, draw))
        moves.weights_of(x, y, log_density)
        return list(zip(moves.members, moves.row(), strict=True))

    def _pair_law(self, pair: Pair) -> Law:
        x, last = pair
        moves = Moves(self, StateDensity(self._log_density))
        log_density = moves.density(x)
        return [
            (new, p * q)
            for y, q in law_of(functools.partial(moves.draw_y, x, last))
            for new, p in self._after(x, y, log_density)
        ]

    def _laws(self) -> list[Callable[[Any], Law]]:
        if self._first_y is not None:
            return [lambda state: self._pair_law(_as_pair(state))]
        return [lambda x: [(new, p) for (new, _), p in self._pair_law((x, None))]]

    def _log_target(self, x: Any) -> float:
        if self._first_y is None:
            return super()._log_target(x)
        x, y = _as_pair(x)
        if (value := super()._log_target(x)) == -math.inf or self._log_q is None:
            return value
        return value + as_number(self._log_q(copy_of(x), copy_of(y)))


def _as_pair(state: Any) -> Pair:
    if not isinstance(state, tuple) or len(state) != 2:
        raise TypeError(
            "with a Q-step that depends on the last y, the exact chain is on pairs (x, y); "
            f"{show(state)} is not one"
        )
    return state
