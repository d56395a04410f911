"""The search for the best motifs: many short chains, of which the best run on."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import cycle, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ggs.bio.motifs import _search, seeds
from ggs.bio.motifs._columns import WIDTH_LIMIT
from ggs.bio.motifs._sites import Alignment
from ggs.bio.motifs.model import Floats, MotifModel

#: ``spread(function, model, items)`` is ``function(model, item)`` for each item, run anywhere.
Spread = Callable[[Callable[[MotifModel, Any], Any], MotifModel, Iterable[Any]], Iterable[Any]]

CLEAR = 3  # a log Bayes factor that is significant by itself, as exp(-3) is 0.05
SURE = 30  # and one that is beyond doubt
CHANCE = -17  # about the best that the search finds in sequences with no motif

# Where no source is given, a value below was chosen on ChIP-seq peaks and on planted motifs.

# Starts
WORD_STARTS = ("spaced words", "words", "flanked words")
STARTS = (*WORD_STARTS, "random sites")
# Of the sequences, that have a site at the start. A word of bases stands for many variants. A word
# of amino acids, or one with its flanks, would be lost among so many near misses.
_RARE_SHARE, _WORD_SHARE, _RANDOM_SHARE = 0.02, 0.2, 0.5
_CARRIED_SHARES = (0.01, 0.9)  # the limits on that share for a motif found elsewhere
_RANDOM_LETTERS, _MAX_RANDOM = 100_000, 100  # random starts: their letters in all, and number
_LONG = 1.5  # pieces, from which a sequence may hold several sites

# Sweeps. The frame changes after every third.
SHORT_SWEEPS = 6  # from a word, or from a motif found elsewhere
_HELD_SWEEPS, _FREE_SWEEPS = 14, 4  # from a random start
FINAL_SWEEPS = 18  # for a finalist
_FINALISTS, _SHORTLIST = 6, 20
_PROMINENCE_SWEEPS = (10, 2, 2)

# Priors
_MEDIAN_WIDTH, _WIDTH_SPREAD = 12, 0.5  # log-normal, like the widths of known motifs
_PALINDROME_COST = 1.5  # nats: palindromes are the exception, at prior odds of about 2 to 9
# A motif with fewer sites, where there is room for them, is less likely by this power of their
# share. What chance makes has few sites, so this lowers the bar for what has many.
_MANY_SITES, _RARITY_POWER = 50, 4
# In nats: what a column must gain for each site. Without it, a motif with thousands of sites
# would take in every slight bias of composition beside them.
_TOLL = 0.03

# Two runs are on one motif if this share of one's sites overlap the other's by so many letters.
_SAME_SHARE, _SAME_OVERLAP = 0.3, 3


@dataclass(frozen=True, eq=False)
class Run:
    """Where a chain has got to.

    Attributes
    ----------
    piece
        Its `MotifModel`'s.
    sites, counts, mirrored
        Its `Alignment`'s.
    scores
        At each sweep, an estimate of the log Bayes factor of a motif against the background.
    score
        The mean of the last of them, with the log prior of this kind of motif.
    prominence
        See `prominence`; 0 unless it has been measured.
    """

    piece: int
    sites: NDArray[np.int32]
    counts: NDArray[Any]
    mirrored: bool
    scores: Floats
    score: float
    prominence: float = 0.0

    @cached_property
    def starts(self) -> NDArray[np.int32]:
        return self.sites[self.sites >= 0] >> 1

    def resembles(self, other: Run) -> bool:
        """Whether many of its sites overlap the other's, as they do if the motif is the same."""
        low = other.starts.searchsorted(self.starts - (len(other.counts) - _SAME_OVERLAP))
        high = other.starts.searchsorted(self.starts + (len(self.counts) - _SAME_OVERLAP))
        fewer = min(len(self.starts), len(other.starts))
        return bool(np.count_nonzero(high > low) > _SAME_SHARE * fewer)


def best_first(runs: Iterable[Run]) -> list[Run]:
    return sorted(runs, key=lambda run: -run.score)


def distinct(runs: Sequence[Run]) -> list[Run]:
    """The first run of each motif."""
    kept: list[Run] = []
    for run in runs:
        if not any(map(run.resembles, kept)):
            kept.append(run)
    return kept


@cache
def _width_prior(least: int, most: int) -> Floats:
    """The log prior of each width."""
    logs = -0.5 * (np.log(np.arange(least, most + 1) / _MEDIAN_WIDTH) / _WIDTH_SPREAD) ** 2
    prior = np.full(WIDTH_LIMIT + 1, -np.inf)
    prior[least : most + 1] = logs - np.logaddexp.reduce(logs)
    return prior


class Optimizer:
    """Runs chains to a mode of one model."""

    def __init__(self, model: MotifModel, piece: int, rng: np.random.Generator) -> None:
        self.model, self.rng = replace(model, piece=piece), rng
        self.chain = Alignment(self.model)
        self.prior = _width_prior(model.min_width, model.max_width)
        self.many = max(1, min(len(model.encoded), self.chain.trials, _MANY_SITES))

    def ascend(self, held: int, free: int, earlier: Run | None = None) -> Run:
        chain = self.chain
        scores = _search.ascend(chain, self.rng, held, free, self.prior, _TOLL)
        settled = scores[-(free + 1) // 2 :].tolist()
        score = sum(settled) / len(settled) - _PALINDROME_COST * chain.mirrored
        commonness = min(1, chain.count / self.many)
        score += _RARITY_POWER * math.log(commonness) if chain.count > 1 else -np.inf
        if earlier:
            scores = np.concatenate([earlier.scores, scores])
        return Run(self.model.piece, chain.sites, chain.matrix, chain.mirrored, scores, score)

    def start(self, pwm: Floats, mirrored: bool, share: float, held: int, free: int) -> Run:
        self.chain.align(pwm, mirrored, share, self.rng)
        return self.ascend(held, free)

    def carry(self, run: Run, sweeps: int) -> Run:
        """Start from the motif of a run on other sequences, or under other rules."""
        share = float(np.clip(np.mean(run.sites >= 0), *_CARRIED_SHARES))
        return self.start(self.model.columns.mean(run.counts), run.mirrored, share, 0, sweeps)

    def reframed(
        self, sites: NDArray[np.int32], width: int, mirrored: bool = False, fold: bool = False
    ) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Sites and counts in their most probable frame: with ``fold``, that of a palindrome."""
        self.chain.set(sites, width, mirrored)
        _search.climb(self.chain, self.prior, _TOLL, fold)
        return self.chain.sites, self.chain.matrix


def _optimizers(model: MotifModel, rng: np.random.Generator) -> list[Optimizer]:
    """One for a site in each sequence and, if they are long, one for a site in each piece."""
    long = np.mean(model.encoded.lengths) > _LONG * model.piece > 0
    return [Optimizer(model, piece, rng) for piece in ([0, model.piece] if long else [0])]


def _begin(model: MotifModel, task: tuple[str, int]) -> list[Run]:
    """Short runs from one kind of start."""
    kind, rng = task[0], np.random.default_rng(task[1])
    optimizers = _optimizers(model, rng)
    if kind == "random sites":
        letters = model.encoded.bounds[-1] - model.encoded.bounds[0]
        count = np.clip(_RANDOM_LETTERS // letters, 1, _MAX_RANDOM)
        return [
            one.start(seeds.flat(model, rng), False, _RANDOM_SHARE, _HELD_SWEEPS, _FREE_SWEEPS)
            for one in islice(cycle(optimizers), count)
        ]
    if kind == "flanked words":
        starts, share = seeds.flanked(model), _RARE_SHARE
    else:
        starts = seeds.enriched(model, kind == "spaced words")
        share = _WORD_SHARE if model.encoded.size <= 4 else _RARE_SHARE
    return [one.start(pwm, False, share, 0, SHORT_SWEEPS) for pwm in starts for one in optimizers]


def _finish(model: MotifModel, task: tuple[Run, int], fold: bool = False) -> Run:
    run, optimizer = task[0], Optimizer(model, task[0].piece, np.random.default_rng(task[1]))
    optimizer.reframed(run.sites, len(run.counts), fold=fold)
    return optimizer.ascend(0, FINAL_SWEEPS, run)


def serially(
    function: Callable[[MotifModel, Any], Any], model: MotifModel, items: Iterable[Any]
) -> Any:
    return (function(model, item) for item in items)


def search(
    model: MotifModel,
    rng: np.random.Generator,
    spread: Spread = serially,
    palindromes: bool = True,
    kinds: Sequence[str] = STARTS,
) -> list[Run]:
    """The finished runs, the best first."""

    def each(function: Callable[[MotifModel, Any], Any], tasks: Iterable[Any]) -> list[Any]:
        return list(spread(function, model, [(task, rng.integers(2**63)) for task in tasks]))

    runs = best_first(run for group in each(_begin, kinds) for run in group)
    runs = best_first(each(_finish, distinct(runs[:_SHORTLIST])[:_FINALISTS]))
    if palindromes and model.both_strands and runs:
        folded = _finish(model, (runs[0], int(rng.integers(2**63))), fold=True)
        runs[0] = best_first([runs[0], folded])[0]
    return runs


def settle(model: MotifModel, run: Run, rng: np.random.Generator) -> Run:
    """Carry a run from a sample of the sequences over to all of them."""
    return best_first(one.carry(run, SHORT_SWEEPS) for one in _optimizers(model, rng))[0]


def adopt(model: MotifModel, pwm: Floats, share: float, rng: np.random.Generator) -> Run:
    """A run that keeps a given matrix, for a motif that about ``share`` of the sequences have."""
    optimizer = _optimizers(model, rng)[-1 if len(model.encoded) < _MANY_SITES else 0]
    optimizer.chain.align(pwm, False, float(np.clip(share, *_CARRIED_SHARES)), rng)
    sites = optimizer.chain.sites
    counts = pwm * max(1, optimizer.chain.count)
    return replace(optimizer.ascend(0, 2), sites=sites, counts=counts)


def prominence(model: MotifModel, run: Run, rng: np.random.Generator) -> float:
    """By what motifs are ranked: their score beyond chance, times the root of their sites.

    So a motif of many sequences comes before a sharper one of few. The background ignores local
    composition here, which guards the test of significance but undervalues a motif that is itself
    part of the cause of that composition.
    """
    optimizer = Optimizer(replace(model, encoded=model.encoded.plain), run.piece, rng)
    runs = [optimizer.carry(run, _PROMINENCE_SWEEPS[0])]
    runs += [optimizer.ascend(0, sweeps) for sweeps in _PROMINENCE_SWEEPS[1:]]
    sites = np.mean([len(one.starts) for one in runs])
    return float(max(0, np.mean([one.score for one in runs]) - CHANCE) * np.sqrt(sites))
