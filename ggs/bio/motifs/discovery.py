"""De novo motif discovery: search, test, sample the sites, erase them, and repeat."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ggs.bio.motifs import search, significance, site_calling
from ggs.bio.motifs.encoded import EncodedSequences, ScoredSequences
from ggs.bio.motifs.kernel import SiteModel, column_prior
from ggs.bio.motifs.model import MotifModel
from ggs.bio.motifs.motif import Motif, Survey
from ggs.bio.motifs.search import Run
from ggs.bio.sequences import Sequences
from ggs.errors import CheckpointError
from ggs.run.options import Options, RunOptions
from ggs.run.pool import spread
from ggs.run.progress import Progress

SEARCH_LETTERS = 200_000  # beyond this, the search is of a sample
_LONGEST_STRETCH = 2000  # of one sequence in that sample
# So many controls are enough if the log E-value is so far from the threshold.
_CONTROLS = ((3, 3.0), (8, 1.2), (16, 0.0))
_FEW_LETTERS = 20_000  # with more, the controls' exact level hardly matters
_SPARE_ROUNDS = 5  # for motifs that turn out to be repeats, or as common in the user's control
_CLEAR = 3  # a log Bayes factor that is significant by itself
_SURE = 30  # and one that is beyond doubt
_CROWDED = 1 / 3  # the share of letters in sites at which the background is largely the motif
_PIECE = {"oops": 0, "zoops": 100, "anr": 40}


@dataclass(frozen=True)
class Settings:
    """The checked arguments of `find_motifs` that say what to search for."""

    n_motifs: int
    max_log_evalue: float
    model: SiteModel
    both_strands: bool
    min_width: int
    max_width: int


def discover(
    read: Sequences,
    text: EncodedSequences,
    against: EncodedSequences | None,
    settings: Settings,
    options: RunOptions,
) -> tuple[list[Motif], Survey]:
    """The motifs of sequences, most prominent first, and an account of the search.

    ``text`` is ``read`` laid out for the scan, and ``against`` is the user's control.
    """
    n_motifs, threshold, model = settings.n_motifs, settings.max_log_evalue, settings.model
    both, least, most = settings.both_strands, settings.min_width, settings.max_width
    checked, room = Options.of(options), text.has_room(least)
    if against is not None:
        against = against.masked(against.repeats(both, most))
        if not against.has_room(least).any():
            raise ValueError(f"the control has no {least} letters in a row outside of repeats")

    repeats = text.repeats(both, most)
    clean = text.masked(repeats)
    encoded = ScoredSequences.over(clean)
    survey = Survey(
        read, model, both, encoded.background.frequencies, int((~room).sum()), int(repeats.sum())
    )
    columns = column_prior(encoded, read.alphabet, both)
    rules = MotifModel(encoded, columns, both, least, most, model == "oops", _PIECE[model])
    seed, label = _seed(checked)
    rng = np.random.default_rng(seed)
    finder = _Finder(rules, checked, rng)
    whole = replace(ScoredSequences.over(text, encoded.background), silent=repeats.view(np.uint8))

    found: list[tuple[float, Motif]] = []
    rounds = n_motifs + _SPARE_ROUNDS
    for number in range(1, rounds + 1):
        if (result := finder.next(threshold)) is None:
            break
        best, runs, log_evalue = result
        if log_evalue > threshold:
            survey.rejected = [run.scores for run in runs]
            break
        if read.alphabet.is_nucleic and search.is_repeat(rules, text.codes, best):
            survey.passed_over.append(read.alphabet.decode(best.counts.argmax(1)))
            finder.erase(site_calling.covering(best.starts - 2 * most, 5 * most, len(text.codes)))
            continue
        if against is not None:
            pwm = columns.mean(best.counts)
            log_p = significance.log_enrichment(finder.model, against, pwm, rng)
            log_evalue = max(log_evalue, log_p + np.log(rounds))
        share = len(best.starts) * len(best.counts) / finder.text.letters
        if crowded := best.score > _CLEAR and share > _CROWDED:
            best = finder.untangle(best)
        # The background has learned some of a strong motif, and would hide its weaker parts.
        drawn = site_calling.covering(best.starts, len(best.counts), len(text.codes))
        rest = finder.text.masked(drawn)
        background = rest.refit() if crowded or best.score > _SURE else whole.background
        final = replace(rules, encoded=replace(whole, background=background))
        best = search.frame(final, best, rng)
        pwm, sites, covered = site_calling.sample_sites(
            final, best, survey, f"motif {number}{label}", {**options, "rng": rng}
        )
        if read.alphabet.is_nucleic and site_calling.is_tandem(pwm, both):
            survey.passed_over.append(read.alphabet.decode(pwm.argmax(1)))
        elif sites and log_evalue <= threshold:
            log10, scores = float(log_evalue / np.log(10)), [run.scores for run in runs]
            motif = Motif(pwm, read.alphabet, log10, best.mirrored, sites, best.score, scores)
            found.append((max(best.prominence, 0), motif))
        if len(found) == n_motifs:
            break
        covered |= drawn
        finder.erase(covered)
        whole = replace(whole.masked(covered), background=finder.text.background)
    survey.controls = [run.scores for run in finder.controls]
    found.sort(key=lambda pair: (-pair[0], pair[1].log10_evalue))
    return [motif for _, motif in found], survey


def _seed(options: Options) -> tuple[Any, str]:
    """The seed, and what to add to the names of runs so that a checkpoint remembers it.

    A checkpoint resumes only if the search comes out the same.
    """
    if options.rng is not None or options.checkpoint is None:
        return options.rng, ""
    from ggs.run.checkpoint import Checkpoint

    with closing(Checkpoint(options.checkpoint)) as file:
        names = file.names()
    if not names:
        seed = int(np.random.default_rng().integers(2**32))
    elif match := re.fullmatch(r"motif \d+, seed (\d+)", names[0]):
        seed = int(match[1])
    else:
        raise CheckpointError(
            f"{options.checkpoint} holds another run; give the seed that made it, or a new file"
        )
    return seed, f", seed {seed}"


class _Finder:
    """Searches what is left of an input, and tests what it finds against shuffled controls."""

    progress: Progress

    def __init__(self, model: MotifModel, options: Options, rng: np.random.Generator) -> None:
        self.options, self.rng = options, rng
        self.rules, self.text = model, model.encoded
        self.controls: list[Run] = []
        # What is left, the sample of it last searched, and the one behind the controls.
        self.model = self.searched = self.shuffled = model

    def spread(
        self, function: Callable[[MotifModel, Any], Any], model: MotifModel, items: Iterable[Any]
    ) -> Iterator[Any]:
        tasks, label = list(items), "controls" if function is _control else "search"
        self.progress.show(label, 0, len(tasks))
        results = spread(function, model, tasks, self.options.workers, self.options.executor)
        for done, result in enumerate(results, 1):
            self.progress.show(label, done, len(tasks))
            yield result

    def untangle(self, run: Run) -> Run:
        """Redraw a motif that fills so much of the text that its contexts are the background's."""
        encoded = replace(self.text, background=self.text.background.independent())
        redrawn = search.Optimizer(replace(self.rules, encoded=encoded), run.piece, self.rng).carry(
            run, 18
        )
        if len(redrawn.starts) < 2:
            return run
        return replace(redrawn, score=run.score, prominence=run.prominence)

    def erase(self, covered: NDArray[np.bool_]) -> None:
        # What the background learned from the erased motif would make the rest look unusual.
        rest = self.text.masked(covered)
        self.text = replace(rest, background=rest.refit())

    def next(self, threshold: float) -> tuple[Run, list[Run], float] | None:
        """The best motif left, the runs that looked for it, and its log E-value."""
        with closing(Progress(self.options.progress)) as self.progress:
            found = self._best()
            return None if found is None else self._judge(*found, threshold)

    def _judge(self, best: Run, runs: list[Run], threshold: float) -> tuple[Run, list[Run], float]:
        log_evalue = self._test(best, threshold)
        # The shuffles of a strong motif's sites keep traces of it, which go once it is erased.
        traces = self.shuffled is not self.searched and max(r.score for r in self.controls) > 0
        if traces and log_evalue > min(threshold, -_CLEAR):
            self.controls = []
            log_evalue = self._test(best, threshold)
        return best, runs, log_evalue

    def _test(self, best: Run, threshold: float) -> float:
        if not self.controls:
            self.shuffled = self.searched
        sizes = self.rules.encoded.letters, self.shuffled.encoded.letters
        for wanted, margin in _CONTROLS:
            seeds = self.rng.integers(2**63, size=max(0, wanted - len(self.controls)))
            self.controls += self.spread(_control, self.shuffled, seeds)
            scores = [run.score for run in self.controls]
            log_evalue = significance.log_evalue(best.score, scores, *sizes)
            if abs(log_evalue - threshold) > margin or sizes[1] > _FEW_LETTERS:
                break
        return log_evalue

    def _best(self) -> tuple[Run, list[Run]] | None:
        if not self.text.has_room(self.rules.min_width).any():
            return None
        self.model = searched = replace(self.rules, encoded=self.text)
        if self.text.lengths.sum() > 1.25 * SEARCH_LETTERS:
            sample = _sample(self.text, self.rules.min_width, self.rng)
            searched = replace(
                self.rules, encoded=ScoredSequences.over(sample, self.text.background)
            )
        self.searched = searched
        runs = [
            run for run in search.search(searched, self.rng, self.spread) if len(run.starts) > 1
        ]
        if not runs:
            return None
        clear = [run for run in runs if run.score > max(_CLEAR, runs[0].score / 20)]
        ranked = [
            replace(run, prominence=search.prominence(searched, run, self.rng))
            for run in search.distinct(clear)
        ]
        best = max(ranked, key=lambda run: run.prominence, default=runs[0])
        if searched is not self.model:
            doubtful = best.score < _SURE
            best = replace(search.settle(self.model, best, self.rng), prominence=best.prominence)
            if doubtful:  # a rare motif may show only in the words of the whole encoded
                rare = search.search(self.model, self.rng, self.spread, kinds=["words"])
                if rare and rare[0].score > best.score:
                    best, runs = rare[0], rare
        return (best, runs) if len(best.starts) > 1 else None


def _sample(text: EncodedSequences, width: int, rng: np.random.Generator) -> EncodedSequences:
    """Random sequences, or stretches of long ones, to which no sequence gives more than it must."""
    counts = -(-text.lengths // _LONGEST_STRETCH)
    owner = np.repeat(np.arange(len(text)), counts)
    turn = np.arange(len(owner)) - np.repeat(counts.cumsum() - counts, counts)
    starts = text.bounds[owner] + turn * _LONGEST_STRETCH
    ends = np.minimum(starts + _LONGEST_STRETCH, text.bounds[owner + 1] - 1)
    usable = np.add.reduceat(text.codes < text.size, starts, dtype=np.int32) >= width
    order = np.argsort(rng.random(len(owner)) * np.sqrt(counts[owner]) + 1e9 * ~usable)
    chosen = np.sort(order[(ends - starts)[order].cumsum() <= SEARCH_LETTERS])
    return EncodedSequences.of(text.codes, starts[chosen], ends[chosen], text.size)


def _control(model: MotifModel, seed: int) -> Run:
    """The best run of the whole search on a shuffled copy of the input."""
    rng = np.random.default_rng(seed)
    return search.search(
        replace(model, encoded=ScoredSequences.over(model.encoded.shuffled(rng))), rng
    )[0]
