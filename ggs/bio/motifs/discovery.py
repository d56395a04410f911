"""De novo motif discovery: search, test, sample the sites, erase them, and repeat."""

from __future__ import annotations

import numbers
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ggs.bio.motifs import mixtures, repeats, search, site_calling, tandems
from ggs.bio.motifs.encoded import EncodedSequences, Marks, ScoredSequences
from ggs.bio.motifs.finders import (
    Candidate,
    ControlFinder,
    Finder,
    ShuffleFinder,
    search_shuffled,
)
from ggs.bio.motifs.kernel import SiteModel, column_prior
from ggs.bio.motifs.model import Floats, MotifModel
from ggs.bio.motifs.motif import Motif, Survey
from ggs.bio.motifs.search import CLEAR, SURE, Run
from ggs.bio.motifs.site_calling import Called
from ggs.bio.sequences import Sequences
from ggs.run.options import Options, RunOptions, Seed
from ggs.run.pool import spread
from ggs.run.progress import Progress

_PIECE = {"oops": 0, "zoops": 100, "anr": 40}  # letters of a long sequence that may hold one site
_SPARE_ROUNDS = 20  # for candidates that turn out to be repeats, or flaws of the background
_CROWDED = 1 / 3  # the share of letters in sites at which the background is largely the motif
# With the first share of its sites in a family of repeats, a motif must stand without them. With
# the second it is a piece of that repeat, as the other sites are copies too old to be recognised.
_PARTLY_REPEAT, _REPEAT = 0.15, 0.5
_SIGNIFICANT = np.log(0.05)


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
    """The motifs of sequences, most prominent first and tandem repeats last, and their survey.

    ``text`` is ``read`` laid out for the scan, and ``against`` is the user's control.
    """
    discovery = _Discovery(read, text, against, settings, options)
    survey, wanted = discovery.survey, settings.n_motifs
    significant = min(settings.max_log_evalue, _SIGNIFICANT)
    found: list[tuple[float, Motif]] = []
    impure: list[Motif] = []
    for candidate in discovery.candidates():
        if discovery.full:
            survey.more = bool(candidate.log_evalue <= significant)
            break
        if (motif := discovery.take(candidate)) is None:
            continue
        if motif.repeat:
            impure.append(motif)
        else:
            found.append((max(candidate.run.prominence, 0), motif))
            discovery.full = len(found) == wanted
    found.sort(key=lambda pair: (-pair[0], pair[1].log10_evalue))
    survey.controls = [run.scores for run in discovery.finder.controls]
    motifs, left = _chosen([motif for _, motif in found], discovery.tandem_motifs(impure), wanted)
    survey.more |= any(motif.evalue <= np.exp(significant) for motif in left)
    survey.passed_over += [motif.consensus for motif in left if motif.repeat]
    return motifs, survey


def _chosen(
    motifs: list[Motif], repeated: list[Motif], wanted: int
) -> tuple[list[Motif], list[Motif]]:
    """The motifs to report, with tandem repeats after the other significant ones, and the rest."""
    ordered = sorted(motifs + repeated, key=lambda motif: motif.evalue > np.exp(_SIGNIFICANT))
    chosen, left = ordered[:wanted], ordered[wanted:]
    # So that weaker motifs cannot hide a repeat, it may take the last place, but never the first.
    if left and left[0].repeat and wanted > 1 and left[0].log10_evalue < chosen[-1].log10_evalue:
        chosen[-1], left[0] = left[0], chosen[-1]
    return chosen, left


def _seed(options: Options, text: EncodedSequences) -> Seed:
    """The user's seed, or a new one. A checkpoint resumes only if the search comes out the same."""
    if options.rng is not None:
        return options.rng
    if options.checkpoint is not None:
        return zlib.crc32(text.codes.data)
    return int(np.random.default_rng().integers(2**32))


class _Discovery:
    """The sequences as motifs are erased from them, and the steps that take each motif."""

    progress: Progress

    def __init__(
        self,
        read: Sequences,
        text: EncodedSequences,
        against: EncodedSequences | None,
        settings: Settings,
        options: RunOptions,
    ) -> None:
        self.text, self.against, self.settings = text, against, settings
        self.options, self.checked = options, Options.of(options)
        seed = _seed(self.checked, text)
        self.rng, self.taken = np.random.default_rng(seed), 0
        both, least, most = settings.both_strands, settings.min_width, settings.max_width
        self.in_tandems, self.in_copies = tandems.marked(text), repeats.copies(text, both, most)
        hidden = self.in_tandems | self.in_copies
        clean = ScoredSequences.over(text.masked(hidden))
        columns, required = column_prior(clean, read.alphabet, both), settings.model == "oops"
        #: What is left to search.
        self.model = MotifModel(clean, columns, both, least, most, required, _PIECE[settings.model])
        #: The same with its repeats, in which sites are reported but do not shape a motif.
        self.whole = replace(
            ScoredSequences.over(text, clean.background), silent=hidden.view(np.uint8)
        )
        skipped, frequencies = int((~text.has_room(least)).sum()), clean.background.frequencies
        self.survey = Survey(read, settings.model, both, frequencies, skipped, int(hidden.sum()))
        self.survey.seed = int(seed) if isinstance(seed, numbers.Integral) else None
        self.finder = self._finder()
        self.full = False  # whether enough motifs are found, so that the next only tells of more
        unmasked = ScoredSequences.under_frequencies(
            text.masked(self.in_copies & ~self.in_tandems), frequencies
        )
        self.with_tandems = replace(self.model, encoded=unmasked)
        tested = tandems.enriched(self.with_tandems, self.in_tandems, self.against, self.rng)
        limit = min(settings.max_log_evalue, _SIGNIFICANT)
        self.enriched = {tandem.unit: tandem for tandem in tested if tandem.log_evalue <= limit}

    def _finder(self) -> Finder:
        settings, control = self.settings, self.against
        if control is None:
            return ShuffleFinder(settings.max_log_evalue, self.rng, self._spread)
        marks = tandems.marked(control)
        copies = repeats.copies(control, settings.both_strands, settings.max_width)
        self.against, control = control.masked(copies & ~marks), control.masked(copies | marks)
        if not control.has_room(settings.min_width).any():
            raise ValueError(
                f"the control has no {settings.min_width} letters in a row outside of repeats"
            )
        return ControlFinder(self.model, control, settings.max_log_evalue, self.rng, self._spread)

    def _spread(
        self, function: Callable[[MotifModel, Any], Any], model: MotifModel, items: Iterable[Any]
    ) -> Iterator[Any]:
        tasks, label = list(items), "controls" if function is search_shuffled else "search"
        self.progress.show(label, 0, len(tasks))
        results = spread(function, model, tasks, self.checked.workers, self.checked.executor)
        for done, result in enumerate(results, 1):
            self.progress.show(label, done, len(tasks))
            yield result

    def candidates(self) -> Iterator[Candidate]:
        """The best significant motif that is left and is no repeat, for as long as there is one."""
        for _ in range(self.settings.n_motifs + _SPARE_ROUNDS):
            if not self.model.encoded.has_room(self.model.min_width).any():
                return
            with closing(Progress(self.checked.progress)) as self.progress:
                best, failed = self._first_significant()
            spurious = [one.run for one in failed if one.run.score > SURE]
            if best is not None:
                if not self._hide_repeat(best.run):
                    yield best
            elif spurious and isinstance(self.finder, ShuffleFinder):
                self._hide(self.finder.spurious_sites(self.model, spurious))
            elif failed or self.settings.max_log_evalue < np.inf:
                self.survey.rejected = [run.scores for one in failed[:1] for run in one.runs]
                return

    def _first_significant(self) -> tuple[Candidate | None, list[Candidate]]:
        failed: list[Candidate] = []
        for candidate in self.finder.candidates(self.model, self.full):
            if candidate.log_evalue <= self.settings.max_log_evalue:
                return candidate, failed
            failed.append(candidate)
        return None, failed

    def _hide_repeat(self, run: Run) -> bool:
        """Hide the sites that lie in a family of repeats, if there are enough to matter."""
        alphabet, width = self.survey.sequences.alphabet, len(run.counts)
        if not alphabet.is_nucleic:
            return False
        pwm, whole = self.model.columns.mean(run.counts), replace(self.model, encoded=self.whole)
        drawn = site_calling.draw(whole, pwm, self._density(run), self.rng)[1]
        sites, hidden = run.sites[run.sites >= 0], drawn[self.whole.silent[drawn >> 1] > 0]
        share, covered = repeats.family(self.text, sites, hidden, width, whole.max_width)
        if share < _PARTLY_REPEAT:
            return False
        if share > _REPEAT:
            self.survey.passed_over.append(alphabet.decode(run.counts.argmax(1)))
            covered |= self._covered(run)
            self.finder.erase(pwm, self._density(run))
        self.whole = replace(self.whole, silent=self.whole.silent | covered)
        self._hide(covered)
        return True

    def take(self, candidate: Candidate) -> Motif | None:
        """Sample a candidate's sites, and erase them."""
        run = self._untangled(candidate.run)
        run, log_evalue, rivals = self._unblended(run, candidate.log_evalue)
        # The background has learned some of a strong motif, and would make its sites too doubtful.
        background = self.model.encoded.background
        if run.score > SURE:
            background = self.model.encoded.erased(self._covered(run)).background
        text = replace(self.whole.masked(rivals), background=background)
        model = replace(self.model, encoded=text)
        self.taken += 1
        options: RunOptions = {**self.options, "rng": self.rng}
        framed = site_calling.with_flanks(model, run, self.rng)
        # In a checkpoint. A search that comes out otherwise for a seed needs another name.
        name = f"sites of motif {self.taken}"
        called = site_calling.sampled(model, framed, self.survey, name, options)
        if not self.finder.keeps(run, called.pwm):
            called = site_calling.fixed(model, run, self.survey, self.rng)
        # Weak sites and second sites are erased too, or they would be found again as a new motif.
        covered = site_calling.any_sites(model, called.pwm, called.density, self.rng)
        covered |= self._covered(run) | text.covering(called.starts, len(called.pwm))
        self.finder.erase(called.pwm, called.density)
        self.whole = self.whole.masked(covered)
        self._hide(covered)
        if not called.sites:
            return None
        return self._motif(called, run, log_evalue, candidate.runs, self._is_tandem(called.pwm))

    def _is_tandem(self, pwm: Floats) -> bool:
        both, nucleic = self.model.both_strands, self.survey.sequences.alphabet.is_nucleic
        return (nucleic and tandems.is_tandem(pwm, both)) or tandems.is_run_of(
            pwm, self.enriched, both
        )

    def _untangled(self, run: Run) -> Run:
        """Redraw a motif that fills so much of the text that its contexts are the background's."""
        filled = len(run.starts) * len(run.counts) / self.model.encoded.letters
        if self.against is not None or run.score <= CLEAR or filled <= _CROWDED:
            return run
        text = replace(self.model.encoded, background=self.model.encoded.background.independent())
        optimizer = search.Optimizer(replace(self.model, encoded=text), run.piece, self.rng)
        redrawn = optimizer.carry(run, search.FINAL_SWEEPS)
        return replace(redrawn, score=run.score) if len(redrawn.starts) > 1 else run

    def _unblended(self, run: Run, log_evalue: float) -> tuple[Run, float, Marks]:
        """The run or, of a blend, its best part; its log E-value; and the other parts' sites."""
        parts = mixtures.parts(self.model, run, self.rng)
        for part in parts if len(parts) > 1 else []:
            rivals = self._covered(run) & ~self._covered(part)
            model = replace(self.model, encoded=self.model.encoded.masked(rivals))
            alone = search.Optimizer(model, run.piece, self.rng).carry(part, search.SHORT_SWEEPS)
            if len(alone.starts) > 1:
                with closing(Progress(self.checked.progress)) as self.progress:
                    own = max(log_evalue, self.finder.log_evalue(self.model, alone))
                if own <= self.settings.max_log_evalue:
                    return alone, own, rivals
        return run, log_evalue, np.zeros_like(self.in_tandems)

    def tandem_motifs(self, impure: list[Motif]) -> list[Motif]:
        """A motif for each enriched unit of tandem repeats, of which the search met ``impure``."""
        model, by_unit = self.with_tandems, {}
        for unit, rule, log_evalue in self.enriched.values():
            run = search.adopt(model, rule.pwm, rule.share, self.rng)
            called = site_calling.fixed(model, run, self.survey, self.rng, refit=True)
            by_unit[unit] = self._motif(called, run, log_evalue, [run], True)
        for motif in impure:
            letters = motif.pwm.argmax(1).astype(np.uint8).tobytes()
            by_unit.setdefault(tandems.unit_of(letters, model.both_strands) or letters, motif)
        return sorted(by_unit.values(), key=lambda motif: motif.log10_evalue)

    def _motif(
        self, called: Called, run: Run, log_evalue: float, runs: list[Run], repeat: bool
    ) -> Motif:
        return Motif(
            called.pwm,
            self.survey.sequences.alphabet,
            float(log_evalue / np.log(10)),
            run.mirrored,
            called.sites,
            run.score,
            [one.scores for one in runs],
            repeat=repeat,
            frequencies=self.survey.frequencies,
        )

    def _covered(self, run: Run) -> Marks:
        return self.text.covering(run.starts, len(run.counts))

    def _density(self, run: Run) -> float:
        return len(run.starts) / len(self.text.codes)

    def _hide(self, covered: Marks) -> None:
        # What the background learned from them would make the rest look unusual.
        self.model = replace(self.model, encoded=self.model.encoded.erased(covered))
