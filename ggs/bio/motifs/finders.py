"""Finding the next motif and its E-value: against shuffles, or against the user's control."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from ggs.bio.motifs import search, seeds, significance, site_calling
from ggs.bio.motifs.background import Floats
from ggs.bio.motifs.contrast import Rule, TwoSets, matched
from ggs.bio.motifs.encoded import EncodedSequences, Marks, ScoredSequences
from ggs.bio.motifs.fisher import log_fisher
from ggs.bio.motifs.model import MotifModel
from ggs.bio.motifs.search import CHANCE, CLEAR, SURE, Run, Spread

SEARCH_LETTERS = 200_000  # well beyond this, the first search is of a sample
_GLANCE_LETTERS = 2_000_000  # 20,000 peaks, in which a factor that binds 3% of them shows
_GLANCED = 3  # motifs of that sample, which are tried on all the sequences
_WELL_BEYOND = 1.25
_PROMINENCE_POWER = 1.5  # of the number of sequences, as which prominence grows
_INTACT = 0.7  # of its score: a motif with less has been partly erased
_POSSIBLE = 5  # nats beyond chance: no weaker motif can be significant
_RIVAL = 1 / 20  # of the best score: no weaker motif can be the most prominent

_SHUFFLES = 3  # whose odds are averaged
_SHUFFLED_LETTERS = 2_000_000  # beyond this, they are of a sample
_CONTROLLED_LETTERS = 100_000  # beyond this, searches of shuffles cannot lower the bar
_FEW_LETTERS = 20_000  # with more, their exact level hardly matters
# So many controls are enough if the log E-value is so far from the threshold.
_CONTROLS = ((3, 3.0), (8, 1.2), (16, 0.0))

# Among bases, finding a motif takes more evidence than confirming it. Among amino acids a motif is
# plain in few sites, but is much of a peptide's composition, and so harder to confirm.
_HELD_OUT, _HELD_OUT_PROTEINS = 1 / 3, 1 / 2
_FEWEST_HELD_OUT = 6  # or half: with fewer, no difference is significant
_KEPT_WORDS = 2  # pairs of bases are composition, as GC content and CpG are, and not motifs
_TESTED = 3  # candidates in a round, for all of which an E-value allows
_FIRST_STEPS, _FINAL_STEPS = 2, 3  # of refinement: for every start, and for the best
_KEPT_GAIN = 0.8  # a matrix with less has strayed from what tells the sets apart


@dataclass(frozen=True)
class Candidate:
    """A motif, its log E-value, and the runs that looked for it."""

    run: Run
    log_evalue: float
    runs: list[Run]


class Finder(Protocol):
    """A way to search and to test. ``model`` holds the sequences, less what has been erased."""

    #: The best run on each shuffled copy that was searched.
    controls: list[Run]

    def candidates(self, model: MotifModel, glance: bool) -> Iterator[Candidate]:
        """Motifs, best first. The later ones are worked out only if they are asked for.

        A ``glance`` only asks whether any is left, and may miss a very rare one.
        """

    def log_evalue(self, model: MotifModel, run: Run) -> float:
        """That of a part of a candidate."""

    def keeps(self, run: Run, pwm: Floats) -> bool:
        """Whether a matrix that was sampled from a candidate still is what passed the test."""

    def erase(self, pwm: Floats, density: float) -> None:
        """Take note that a motif, which had so many sites a letter, is gone."""


def _searched(model: MotifModel, letters: int, rng: np.random.Generator) -> MotifModel:
    """The model itself, or one of a sample if it has well beyond so many letters."""
    text = model.encoded
    if text.lengths.sum() <= _WELL_BEYOND * letters:
        return model
    sample = text.sample(letters, model.min_width, rng)
    return replace(model, encoded=ScoredSequences.over(sample, text.background))


@dataclass
class ShuffleFinder:
    """Finds what the background does not explain, and shuffled copies do not have."""

    threshold: float
    rng: np.random.Generator
    spread: Spread
    controls: list[Run] = field(default_factory=list)
    _controlled: MotifModel | None = None  # whose shuffles gave the controls
    _shuffles: list[ScoredSequences] = field(default_factory=list)
    _growth: float = 1.0  # of the input over the sample that was shuffled
    _runs: list[Run] = field(default_factory=list)  # of the last search
    # What the last search of all the sequences left; None while a sample still has sure motifs.
    _rare: list[Run] | None = None

    def candidates(self, model: MotifModel, glance: bool) -> Iterator[Candidate]:
        common = self._common(model, CLEAR if glance else SURE) if self._rare is None else ()
        for run in itertools.chain(common, self._rarer(model, glance)):
            yield Candidate(run, self.log_evalue(model, run), self._runs)

    def _common(self, model: MotifModel, least: float) -> Iterator[Run]:
        """The motifs of a small input, or those that score ``least`` in a large input's sample."""
        searched = _searched(model, SEARCH_LETTERS, self.rng)
        self._runs = search.search(searched, self.rng, self.spread)
        # The shuffles of a strong motif's sites keep traces of it, which go once it is erased.
        if self._controlled is None or (searched is model and self.controls[0].score > 0):
            self._controlled, self.controls = searched, []
            self._search_controls(1)
        if searched is model:
            yield from self._ranked(model, self._runs)
            return
        growth = model.encoded.letters / max(1, searched.encoded.letters)
        for run in self._ranked(searched, [run for run in self._runs if run.score > least]):
            if len((settled := search.settle(model, run, self.rng)).starts) > 1:
                yield replace(settled, prominence=run.prominence * growth**_PROMINENCE_POWER)
        self._rare = []

    def _rarer(self, model: MotifModel, glance: bool) -> Iterator[Run]:
        """The motifs of a large input that show only in the words of all its sequences."""
        if self._rare is None:
            return
        while self._rare:  # that search is dear, so what else it found is used first
            if (run := self._rare.pop(0)).score <= SURE:
                continue
            settled = search.settle(model, run, self.rng)
            if settled.score > max(SURE, _INTACT * run.score):
                yield replace(settled, prominence=run.prominence)
        searched = _searched(model, _GLANCE_LETTERS, self.rng) if glance else model
        runs = self._runs = search.search(searched, self.rng, self.spread, kinds=search.WORD_STARTS)
        if searched is not model:
            runs = [search.settle(model, run, self.rng) for run in runs[:_GLANCED]]
        self._rare = self._ranked(model, runs)
        while self._rare:
            yield self._rare.pop(0)

    def _ranked(self, model: MotifModel, runs: list[Run]) -> list[Run]:
        """The distinct motifs: the likely ones by prominence, then the others by score."""
        runs = search.distinct(search.best_first(run for run in runs if len(run.starts) > 1))
        least = max(_POSSIBLE, _RIVAL * (runs[0].score - CHANCE)) if runs else 0
        clear = [run for run in runs if run.score - CHANCE > least]
        ranked = [replace(run, prominence=search.prominence(model, run, self.rng)) for run in clear]
        return sorted(ranked, key=lambda run: -run.prominence) + runs[len(clear) :]

    def log_evalue(self, model: MotifModel, run: Run) -> float:
        score = run.score
        if score > 0:
            # A fresh copy of each, so that its costs are freed after the scan.
            shuffles = (
                replace(model, encoded=replace(text), piece=run.piece)
                for text in self._shuffled(model)
            )
            score -= significance.gain_in_shuffles(run, shuffles, self._growth)
        # A Bayes factor exceeds t with probability at most 1 / t.
        by_factor, letters = -score, model.encoded.letters
        if letters > _CONTROLLED_LETTERS or by_factor < min(self.threshold, -SURE):
            return by_factor
        # No more are searched for a motif that would fail however low they came out.
        hopeless = significance.log_evalue(score, [-np.inf] * _CONTROLS[-1][0], letters)
        for wanted, margin in _CONTROLS if letters <= _FEW_LETTERS else _CONTROLS[:1]:
            if hopeless <= self.threshold:
                self._search_controls(wanted)
            scores = [control.score for control in self.controls]
            log_evalue = significance.log_evalue(score, scores, letters)
            if max(scores) <= 0:  # else the background is too wrong for a Bayes factor to hold
                log_evalue = min(log_evalue, by_factor)
            if abs(log_evalue - self.threshold) > margin:
                break
        return log_evalue

    def _shuffled(self, model: MotifModel) -> list[ScoredSequences]:
        if not self._shuffles:
            text: EncodedSequences = model.encoded
            if text.letters > _SHUFFLED_LETTERS:
                text = text.sample(_SHUFFLED_LETTERS, model.min_width, self.rng)
            self._growth = model.encoded.letters / text.letters
            background = model.encoded.background
            self._shuffles = [
                ScoredSequences.over(text.shuffled(self.rng), background) for _ in range(_SHUFFLES)
            ]
        return self._shuffles

    def _search_controls(self, wanted: int) -> None:
        assert self._controlled is not None
        if wanted > len(self.controls):
            tasks = self.rng.integers(2**63, size=wanted - len(self.controls))
            self.controls += self.spread(search_shuffled, self._controlled, tasks)

    def spurious_sites(self, model: MotifModel, runs: list[Run]) -> Marks:
        """The sites of motifs that fail only because shuffles have them too, and may hide others.

        They are erased from the shuffles here, so that what erasing leaves is no motif either.
        """

        def sites(text: ScoredSequences) -> Marks:
            rules, marks = replace(model, encoded=text), np.zeros(len(text.codes), bool)
            for run in runs:
                own = search.Optimizer(rules, run.piece, self.rng).carry(run, 1)
                marks |= text.covering(own.starts, len(own.counts))
            return marks

        self._shuffles = [text.erased(sites(text)) for text in self._shuffles]
        return sites(model.encoded)

    def keeps(self, run: Run, pwm: Floats) -> bool:
        return True

    def erase(self, pwm: Floats, density: float) -> None:
        pass


def search_shuffled(model: MotifModel, seed: int) -> Run:
    """The best run of the whole search on a shuffled copy of the sequences."""
    rng = np.random.default_rng(seed)
    shuffled = ScoredSequences.over(model.encoded.shuffled(rng, 2))
    return search.search(replace(model, encoded=shuffled), rng)[0]


class ControlFinder:
    """Finds what tells sequences from a control in a part of each, and tests it on the rest."""

    def __init__(
        self,
        model: MotifModel,
        control: EncodedSequences,
        threshold: float,
        rng: np.random.Generator,
        spread: Spread,
    ) -> None:
        self.rng, self.spread = rng, spread
        self.controls: list[Run] = []
        texts = matched(model.encoded, control, model.min_width)
        training, held_out = zip(*map(_hold_out, texts), strict=True)
        ours, theirs = map(len, held_out)
        if np.log(_TESTED) + log_fisher(ours, ours, 0, theirs) > threshold:
            raise ValueError(
                f"too few sequences to test against a control: outside of repeats and copies there "
                f"are {len(texts[0]):,}, and {len(texts[1]):,} in the control"
            )
        self.training, self.held_out = (
            TwoSets.of(model, one, other, _KEPT_WORDS) for one, other in (training, held_out)
        )

    def candidates(self, model: MotifModel, glance: bool) -> Iterator[Candidate]:
        training = self.training
        ours = replace(model, encoded=ScoredSequences.over(training.ours.encoded))
        runs = search.search(_searched(ours, SEARCH_LETTERS, self.rng), self.rng, self.spread)
        starts = [model.columns.mean(run.counts) for run in search.distinct(runs)]
        for spaced in (False, True):
            starts += seeds.contrasting(training.ours, training.theirs.encoded, spaced)
        rules = [training.refine(pwm, _FIRST_STEPS, self.rng) for pwm in starts]
        rules = sorted(rules, key=lambda rule: -rule.gain)[: 2 * _TESTED]
        rules += [training.refine(rule.pwm, _FINAL_STEPS, self.rng) for rule in rules]
        tested: list[Run] = []
        for rule in sorted(rules, key=lambda rule: -rule.gain):
            run = search.adopt(model, rule.pwm, rule.share, self.rng)
            if (
                len(tested) < _TESTED
                and len(run.starts) > 1
                and not any(map(run.resembles, tested))
            ):
                tested.append(run)
                log_evalue = self._test(rule)
                yield Candidate(replace(run, prominence=-log_evalue), log_evalue, runs)

    def _test(self, rule: Rule) -> float:
        # Its core must tell the sets apart too. Shuffles are for the whole rule only.
        core = replace(self.held_out, kept=0).log_pvalue(self.training.core(rule))
        return float(np.log(_TESTED) + max(self.held_out.log_pvalue(rule), core))

    def log_evalue(self, model: MotifModel, run: Run) -> float:
        return self._test(self.training.rule(model.columns.mean(run.counts)))

    def keeps(self, run: Run, pwm: Floats) -> bool:
        tested = self.training.rule(self.training.ours.columns.mean(run.counts))
        return self.training.rule(pwm).gain >= _KEPT_GAIN * tested.gain

    def erase(self, pwm: Floats, density: float) -> None:
        # One rule for both sets, or what it left in ours would tell them apart.
        self.training, self.held_out = (
            part.masked(
                *(
                    site_calling.any_sites(side, pwm, density, self.rng)
                    for side in (part.ours, part.theirs)
                )
            )
            for part in (self.training, self.held_out)
        )


def _hold_out(text: EncodedSequences) -> tuple[EncodedSequences, EncodedSequences]:
    """The sequences to search, and those to test on."""
    # Not the user's seed, so that trying seeds cannot find a lucky split.
    order = np.random.default_rng(0).permutation(len(text))
    share = _HELD_OUT_PROTEINS if text.size > 4 else _HELD_OUT
    held = max(round(share * len(text)), min(_FEWEST_HELD_OUT, len(text) // 2))
    return text.subset(order[held:]), text.subset(order[:held])
