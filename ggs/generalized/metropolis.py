"""Metropolis-Hastings and reversible jump: the instances whose R-sets have two pairs."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from ggs.errors import SamplerError, show
from ggs.generalized._generalized import Moves
from ggs.generalized._states import copy_of
from ggs.generalized.kernel import Draw, Statistics, check_functions
from ggs.generalized.reversibility import LOG_SLACK, Listing, Pair
from ggs.generalized.sampler import GeneralizedGibbsSampler, PairFunction
from ggs.model.density import as_number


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
        if not back or Listing(back, beside=end).find(start) is None:
            raise SamplerError(
                f"a second jump must undo the first, but {show(start)} jumps to {show(end)}, "
                f"and that to {show(back[0] if back else None)}"
            )
        if self._log_jacobian is not None:
            there, home = (as_number(self._log_jacobian(*copy_of(one))) for one in (start, end))
            if not math.isclose(there, -home, rel_tol=LOG_SLACK, abs_tol=LOG_SLACK):
                raise SamplerError(
                    f"log_jacobian must change sign for the jump back, but is {there:.6g} at "
                    f"{show(start)} and {home:.6g} at {show(end)}"
                )
