"""The search for the best motif in an input: many short chains, of which the best run on."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ggs.bio.motifs import _search, seeds
from ggs.bio.motifs._sites import Alignment
from ggs.bio.motifs.model import MAX_WIDTH, Floats, MotifModel

#: ``spread(function, model, items)`` is ``function(model, item)`` for each item, run anywhere.
Spread = Callable[[Callable[[MotifModel, Any], Any], MotifModel, Iterable[Any]], Iterable[Any]]

STARTS = ("spaced words", "words", "random sites", "random windows")
_USUAL_WIDTH = 10
_KEPT = 0.95  # the share of sites that must have room for a flank
_WORDS = 8  # of each kind, to start from
_RANDOM_LETTERS = 100_000  # over the input's letters: the random starts of each kind
_FINALISTS = 6
_FINAL_SWEEPS = 18  # twice as many on a small input, where a score's noise matters
# In nats: what a column must gain for each site. Without it, a motif with thousands of sites
# would take in every slight bias of composition beside them.
_TOLL = 0.03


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
    counts: NDArray[np.int32]
    mirrored: bool
    scores: Floats
    score: float
    prominence: float = 0.0

    @cached_property
    def starts(self) -> NDArray[np.int32]:
        return self.sites[self.sites >= 0] >> 1

    def resembles(self, other: Run) -> bool:
        """Whether many of its sites overlap the other's, as they do if the motif is the same."""
        low = other.starts.searchsorted(self.starts - (len(other.counts) - 3))
        high = other.starts.searchsorted(self.starts + (len(self.counts) - 3))
        return bool(np.count_nonzero(high > low) > 0.3 * min(len(self.starts), len(other.starts)))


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
    """The log prior of each width: log-normal, like the widths of known motifs."""
    weights = np.exp(-0.5 * (np.log(np.arange(least, most + 1) / 12) / 0.5) ** 2)
    prior = np.full(MAX_WIDTH + 1, -np.inf)
    prior[least : most + 1] = np.log(weights / weights.sum())
    return prior


class Optimizer:
    """Runs chains that climb to a mode of one model."""

    def __init__(self, model: MotifModel, piece: int, rng: np.random.Generator) -> None:
        self.model, self.rng = replace(model, piece=piece), rng
        self.chain = Alignment(self.model)
        self.prior = _width_prior(model.min_width, model.max_width)
        self.many = max(1, min(len(model.encoded), self.chain.trials, 50))

    def ascend(self, held: int, free: int, earlier: Run | None = None) -> Run:
        chain = self.chain
        scores = _search.ascend(chain, self.rng, held, free, self.prior, _TOLL)
        settled = scores[-(free + 1) // 2 :].tolist()
        # Palindromes are the exception, and so are motifs that only a few sequences have.
        score = sum(settled) / len(settled) - 1.5 * chain.mirrored
        score += 2 * math.log(min(1, chain.count / self.many)) if chain.count > 1 else -np.inf
        if earlier:
            scores = np.concatenate([earlier.scores, scores])
        return Run(self.model.piece, chain.sites, chain.matrix, chain.mirrored, scores, score)

    def start(self, pwm: Floats, mirrored: bool, share: float, held: int, free: int) -> Run:
        self.chain.align(pwm, mirrored, share, self.rng)
        return self.ascend(held, free)

    def carry(self, run: Run, sweeps: int) -> Run:
        """Start from the motif of a run on other sequences, or under other rules."""
        share = float(np.clip(np.mean(run.sites >= 0), 0.01, 0.9))
        return self.start(self.model.columns.mean(run.counts), run.mirrored, share, 0, sweeps)

    def climb(self, run: Run, prior: Floats, fold: bool = False) -> None:
        self.chain.set(run.sites, len(run.counts), run.mirrored)
        _search.climb(self.chain, prior, _TOLL, fold)

    def resume(self, run: Run, fold: bool) -> Run:
        self.climb(run, self.prior, fold)
        return self.ascend(
            0, _FINAL_SWEEPS * (2 if self.model.encoded.letters < 20_000 else 1), run
        )


def _optimizers(model: MotifModel, rng: np.random.Generator) -> list[Optimizer]:
    """A optimizer for one site a sequence and, if they are long, one for a site in each piece."""
    long = np.mean(model.encoded.lengths) > 1.5 * model.piece > 0
    return [Optimizer(model, piece, rng) for piece in ([0, model.piece] if long else [0])]


def _begin(model: MotifModel, task: tuple[tuple[str, bool], int]) -> list[Run]:
    """Short runs from one kind of start."""
    (kind, palindromes), rng = task[0], np.random.default_rng(task[1])
    optimizers, runs = _optimizers(model, rng), []
    if kind.endswith("words"):
        for word in seeds.enriched(model, kind == "spaced words", _WORDS):
            pwm = seeds.matrix(model, word, 0.9)
            mirrored = palindromes and seeds.is_palindrome(pwm)
            runs += [one.start(pwm, mirrored, 0.2, held=0, free=6) for one in optimizers]
    else:
        letters = model.encoded.bounds[-1] - model.encoded.bounds[0]
        for index in range(np.clip(_RANDOM_LETTERS // letters, 1, 100)):
            word = seeds.window(model, rng)
            pwm = seeds.matrix(model, word, 0.5 if kind == "random windows" else 0)
            mirrored = palindromes and kind == "random sites" and rng.random() < 0.3
            runs.append(
                optimizers[index % len(optimizers)].start(pwm, mirrored, 0.5, held=14, free=4)
            )
    return runs


def _finish(model: MotifModel, task: tuple[tuple[Run, bool], int]) -> Run:
    (run, fold), rng = task[0], np.random.default_rng(task[1])
    return Optimizer(model, run.piece, rng).resume(run, fold)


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

    def each(function: Callable[[MotifModel, Any], Any], tasks: list[Any]) -> list[Any]:
        return list(spread(function, model, [(task, rng.integers(2**63)) for task in tasks]))

    palindromes &= model.both_strands
    groups = each(_begin, [(kind, palindromes) for kind in kinds])
    runs = best_first(run for group in groups for run in group)
    # Two runs on one motif may end in different frames, so the best gets a second chance.
    finalists = list(dict.fromkeys([*runs[:2], *distinct(runs[:20])]))[:_FINALISTS]
    runs = best_first(each(_finish, [(run, False) for run in finalists]))
    if palindromes and runs:
        # The best run is tried as a palindrome if it is none, and untied if it is one.
        turned = replace(runs[0], mirrored=False), not runs[0].mirrored
        twin = _finish(model, (turned, int(rng.integers(2**63))))
        runs = [twin, *runs[1:]] if twin.score > runs[0].score else runs
    return runs


def settle(model: MotifModel, run: Run, rng: np.random.Generator) -> Run:
    """Carry a run from a sample of the input over to all of it."""
    return best_first(optimizer.carry(run, 6) for optimizer in _optimizers(model, rng))[0]


def prominence(model: MotifModel, run: Run, rng: np.random.Generator) -> float:
    """By what clearly significant motifs are ranked: their evidence times the root of their sites.

    So a motif of many sequences comes before a sharper one of few. The background ignores local
    composition here, which guards the test of significance but undervalues a motif that is itself
    part of the cause of that composition.
    """
    optimizer = Optimizer(replace(model, encoded=model.encoded.plain), run.piece, rng)
    runs = [optimizer.carry(run, 10)]
    for _ in range(2):
        runs.append(optimizer.ascend(0, 2))
    sites = np.mean([len(one.starts) for one in runs])
    return float(np.mean([one.score for one in runs]) * np.sqrt(sites))


def frame(model: MotifModel, run: Run, rng: np.random.Generator) -> Run:
    """Choose the columns to report: a weak flank is worse to lose than an idle one is to keep."""
    optimizer = Optimizer(model, run.piece, rng)
    optimizer.climb(run, optimizer.prior + 0.7 * np.arange(MAX_WIDTH + 1))
    if optimizer.chain.count >= _KEPT * len(
        run.starts
    ):  # else too many have no room for the flanks
        run = replace(run, sites=optimizer.chain.sites, counts=optimizer.chain.matrix)
    # Few sites cannot tell weak flanks from none, so a narrow motif is shown with its neighbours.
    width = len(run.counts)
    pad = min((_USUAL_WIDTH + 1 - width) // 2, (model.max_width - width) // 2)
    if pad > 0 and len(run.starts) < 100 and np.median(model.encoded.lengths) >= 4 * _USUAL_WIDTH:
        # Only as far as its sites have room, or those at the end of a sequence would be lost.
        room = (_surroundings(model.encoded.codes, run, pad) < model.encoded.size).mean(0) >= _KEPT
        before, after = room[:pad][::-1].cumprod().sum(), room[-pad:].cumprod().sum()
        sides = (min(before, after),) * 2 if run.mirrored else (before, after)
        run = replace(run, counts=np.pad(run.counts, (sides, (0, 0))))
    return run


def _surroundings(codes: NDArray[np.uint8], run: Run, reach: int) -> NDArray[np.int32]:
    """(site, column): the letters in and beside up to 200 sites, along the motif's strand.

    An ambiguous letter has a code above any other's.
    """
    sites = run.sites[run.sites >= 0][:200, None]
    span = np.arange(-reach, reach + len(run.counts))
    letters: NDArray[np.int32] = codes[(sites >> 1) + np.where(sites & 1, span[::-1], span)]
    return letters ^ 3 * (sites & 1)


def is_repeat(model: MotifModel, codes: NDArray[np.uint8], run: Run) -> bool:
    """Whether the sites in unmasked ``codes`` are alike far beyond any motif, as Alu's are."""
    widest, size = max(model.max_width, 30), model.encoded.size
    span, letters = np.arange(-widest, widest + len(run.counts)), _surroundings(codes, run, widest)
    # Beyond an ambiguous letter may lie the next sequence, and its site.
    for side in (letters[:, widest:], letters[:, widest::-1]):
        side[np.logical_or.accumulate(side >= size, axis=1)] = size
    counts = np.array([(letters == code).sum(0) for code in range(size)])
    outside, totals = (span < 0) | (span >= len(run.counts)), counts.sum(0)
    chance = ((counts[:, outside].sum(1) / max(1, totals[outside].sum())) ** 2).sum()
    same = (counts * (counts - 1)).sum(0) / np.maximum(1, totals * (totals - 1))
    agreement = (same - chance) / max(1 - chance, 0.1)  # by column: 1 if perfect, 0 by chance
    return bool(agreement[outside].sum() > 4 + 20 / len(letters) and agreement.sum() > 0.7 * widest)
