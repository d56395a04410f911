"""One record's posterior: the recursion at each of a few rates, weighted and summed."""

from __future__ import annotations

import itertools
import math
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ggs._arrays import Vector
from ggs.bio.segmentation._smoother import cut
from ggs.bio.segmentation.model import Model
from ggs.bio.segmentation.rates import Curve, Point, Rates, around, explore
from ggs.bio.segmentation.recursion import FINE, MEDIUM, ROUGH, Pass, Recursion
from ggs.run.options import Options
from ggs.run.progress import Progress

MAX_CHANGEPOINTS = 2_000_000

# The rate's modes are first sought on so many pieces of a record: a quarter of it in all, but
# within these lengths.
_PIECES, _PIECE_LENGTHS = 8, (1024, 4096)
_SAMPLE_DOUBT = 0.01  # in log density a letter: how far a mode may be underrated on the pieces
# Where that search begins. Higher rates would suit a sample of featureless letters, which pays
# for one composition in far fewer letters than its record does.
_FIRST_RATES = (1e-4, 1e-3, 0.01, 0.05, 0.3)
# From this min_length, or below these log odds, the starts that stay apart are very many. So a
# rough pass first rules out those below this probability, which is far beyond its errors.
_COARSE_LENGTH, _COARSE_LOG_ODDS, _RULED_OUT = 1000, -25, 1e-13
_USUAL_LENGTH = 1.5  # of a segment, over a large min_length: real DNA changes on every scale
_MINOR = 0.2  # the weight of a rate whose errors count so little that it takes `MEDIUM`
_THREADED = 20_000  # letters, from which a pass outlasts handing it to a thread

# A run of the profile holds 1/4096 of the change-points, but within these masses.
_RUNS, _LEAST_MASS, _MOST_MASS = 4096, 1 / 256, 1 / 16
_ALONE = 0.02  # the probability above which a letter is a run of its own
_FAINT = 1e-3  # differences in probability that end no run, if below twice the mean too


@dataclass(frozen=True)
class Posterior:
    """What the recursion finds, by letter and by run of letters with nearly one probability."""

    probability: NDArray[np.float32]  # that a segment starts at each letter
    edges: NDArray[np.int32]  # run i is from edges[i] to edges[i + 1]; the first is letter 0 alone
    masses: Vector  # by run: the change-points expected
    composition: NDArray[np.float32]  # (run, class)
    example: NDArray[np.int32]  # the ends of the segments of one draw


class Solver:
    """Makes the passes over one record, those at different rates side by side.

    Of the options it reads ``progress``, and ``workers``: by default, a thread for each rate.
    """

    def __init__(self, recursion: Recursion, model: Model, name: str, options: Options) -> None:
        self.recursion, self.model, self._name = recursion, model, name
        self._workers, self._progress = options.workers, options.progress

    def _each(
        self, passes: list[Pass], method: Callable[[Pass, int], Any], stretches: range, stage: str
    ) -> Iterator[list[Any]]:
        """The passes' results for each stretch in turn. Ctrl-C waits for one stretch at most."""
        with ExitStack() as stack:
            progress = stack.enter_context(closing(Progress(self._progress)))
            spread: Callable[..., Iterator[Any]] = map
            if len(self.recursion.codes) >= _THREADED and self._workers != 1:
                spread = stack.enter_context(ThreadPoolExecutor(self._workers or len(passes))).map
            for done, index in enumerate(stretches):
                if done:
                    progress.show(f"{self._name} {stage}", done, len(stretches))
                yield list(spread(method, passes, itertools.repeat(index)))

    def _forward(self, passes: list[Pass], recursion: Recursion, stage: str) -> None:
        for _ in self._each(passes, Pass.forward, range(len(recursion.stretches)), stage):
            if min(one.count for one in passes) > MAX_CHANGEPOINTS:
                raise ValueError(
                    f"{self._name}: more than {MAX_CHANGEPOINTS:,} change-points are expected, "
                    "which is the limit for a record: give a min_length (--min-length)"
                )

    def _backward(
        self, passes: list[Pass], recursion: Recursion
    ) -> Iterator[tuple[int, list[Any]]]:
        """Where each stretch begins, from the last, and the passes' results for it."""
        stretches = recursion.stretches
        results = self._each(passes, Pass.backward, range(len(stretches))[::-1], "backward")
        return zip((begin for begin, _ in stretches[::-1]), results, strict=True)

    def _curve(self, recursion: Recursion, first: list[float], scouting: bool = False) -> Curve:
        def passes(wanted: list[float]) -> list[Point]:
            made = [Pass(recursion, log_odds) for log_odds in wanted]
            self._forward(made, recursion, "learning the rate")
            return [Point(u, p.log_evidence, p.count) for u, p in zip(wanted, made, strict=True)]

        n = len(recursion.codes)
        b = self.model.b * n / len(self.recursion.codes)  # a sample has its share of the prior
        most = n // recursion.shortest - 1
        return explore(passes, lambda at: Curve(at, self.model.a, b, n - 1, most), first, scouting)

    def _first_log_odds(self) -> list[float]:
        """Two by each mode. Short, regular segments make one that no low rate leads to."""
        whole = sample = self.recursion.varied(ROUGH)
        n = len(whole.codes)
        piece = int(np.clip(n // (4 * _PIECES), *_PIECE_LENGTHS))
        if n > _PIECES * piece:
            starts = np.linspace(0, n - piece, _PIECES, dtype=int)
            codes = whole.codes[(starts[:, None] + np.arange(piece)).ravel()]
            sample = Recursion(codes, whole.size, whole.alpha, whole.min_length, ROUGH)
        first = [math.log(rate / (1 - rate)) for rate in _FIRST_RATES]
        doubt = 0 if sample is whole else _SAMPLE_DOUBT * len(sample.codes)
        peaks = self._curve(sample, first, scouting=True).peaks(doubt)
        return [u for at, count in peaks for u in around(at, count * n / len(sample.codes))]

    def _restricted(self) -> tuple[Recursion, float]:
        """The recursion without the starts that a rough pass rules out, and that pass's count."""
        rough, n = self.recursion.varied(ROUGH), len(self.recursion.codes)
        count = n / (_USUAL_LENGTH * rough.shortest)
        while True:  # expectation-maximisation
            log_odds = self.model.log_odds(count, n)
            pilot = Pass(rough, log_odds, np.empty(0, np.uint64))
            self._forward([pilot], rough, "ruling out positions")
            if self.model.log_odds(count := pilot.count, n) > log_odds - 1:
                break
        allowed = np.zeros(n // 8 + 1, np.uint8)
        for begin, ((out, _),) in self._backward([pilot], rough):
            bits = np.packbits(out[:, 0] > _RULED_OUT, bitorder="little")
            allowed[begin // 8 :][: len(bits)] = bits
        return self.recursion.varied(FINE, allowed), count

    @cached_property
    def plan(self) -> tuple[Recursion, Rates]:
        """The recursion to run, and the rates to run it at."""
        recursion, n = self.recursion, len(self.recursion.codes)
        log_odds, divisible = self.model.log_odds(0, n), n >= 2 * recursion.min_length
        coarse = divisible and (recursion.shortest >= _COARSE_LENGTH or log_odds < _COARSE_LOG_ODDS)
        if coarse:
            recursion, count = self._restricted()
        if self.model.rate or not divisible:
            return recursion, Rates(np.array([log_odds]), np.ones(1), np.zeros(1))
        first = around(self.model.log_odds(count, n), count) if coarse else self._first_log_odds()
        return recursion, self._curve(recursion.varied(MEDIUM, recursion.allowed), first).rates()

    def solve(
        self, randoms: NDArray[np.uint64], summed: bool
    ) -> tuple[Posterior | None, NDArray[Any], Vector]:
        """The posterior, if ``summed``, and the count and log likelihood of independent draws.

        A row of ``randoms`` makes a draw: one number picks its rate, and one is its seed.
        """
        recursion, rates = self.plan
        counts, log_likelihoods = np.zeros(len(randoms), np.int64), np.zeros(len(randoms))
        if not len(recursion.codes):
            empty = np.zeros((0, recursion.size), np.float32)
            edges = np.zeros(1, np.int32)
            return Posterior(empty[:, 0], edges, np.zeros(0), empty, edges), counts, log_likelihoods
        picked = np.searchsorted(rates.weights.cumsum()[:-1], randoms[:, 0] / 2.0**64)
        medium = recursion.varied(MEDIUM, recursion.allowed)
        # Each pass has a first draw that depends on no seed, for `Posterior.example`.
        passes = [
            Pass(one, rates.log_odds[i], np.r_[np.uint64(0), randoms[picked == i, 1]])
            for i, one in enumerate(recursion if w > _MINOR else medium for w in rates.weights)
        ]
        self._forward(passes, recursion, "forward")
        results = self._backward(passes, recursion)
        posterior = self._summed(results, passes, rates.weights) if summed else None
        deque(results, maxlen=0)  # takes the draws to the beginning, if the sums have not
        for i, one in enumerate(passes):
            counts[picked == i] = one.draws["count"][1:] - 1
            log_likelihoods[picked == i] = one.draws["log_likelihood"][1:]
        return posterior, counts, log_likelihoods

    def _summed(
        self, stretches: Iterator[tuple[int, list[Any]]], passes: list[Pass], weights: Vector
    ) -> Posterior:
        n, count = len(self.recursion.codes), float(weights @ [one.count for one in passes])
        most = min(max(count / _RUNS, _LEAST_MASS), _MOST_MASS)
        probability = np.empty(n, np.float32)
        parts: list[tuple[Any, ...]] = []
        for begin, results in stretches:
            out = sum(np.float32(w) * one for w, (one, _) in zip(weights, results, strict=True))
            out = np.clip(out, 0, 1)
            firsts = cut(out, most, _ALONE, min(2 * count / n, _FAINT))
            out[0, 0] *= begin > 0  # the first segment's start is no change-point
            probability[begin : begin + len(out)] = out[:, 0]
            sums = np.add.reduceat(out, firsts, dtype=float)
            shares = sums / np.diff(firsts, append=len(out))[:, None]
            shares[:, 0] = np.maximum(1 - shares[:, 1:].sum(axis=1), 0)
            example = results[weights.argmax()][1].astype(np.int32)
            parts.append((begin + firsts, sums[:, 0].copy(), shares.astype(np.float32), example))
        firsts, masses, composition, example = map(np.concatenate, zip(*parts[::-1], strict=True))
        return Posterior(probability, np.r_[firsts, np.int32(n)], masses, composition, example)
