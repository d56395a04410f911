"""Two sets of sequences compared by how many of each match a matrix."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ggs.bio.motifs import search
from ggs.bio.motifs._sites import Alignment
from ggs.bio.motifs.background import Floats
from ggs.bio.motifs.encoded import EncodedSequences, Marks, ScoredSequences, ranks_within
from ggs.bio.motifs.fisher import log_fisher, log_ratio
from ggs.bio.motifs.model import MotifModel

_ENOUGH_UNITS = 60  # fewer sequences than this are cut into pieces, if they are long
_SHORTEST_PIECE = 100
# Pseudocounts for each site, so that a matrix made from copies of one word can admit its variants.
_LOOSENESS = 0.02
_SHUFFLED_LETTERS, _MOST_COPIES = 100_000, 24  # of a set: more add little to the power of a test
# Two sets are aligned at a column if it is so much alike in both, and the letters that it favours
# fill so much of it beyond their frequency. A column of two bases has 0.5.
_ALIKE, _FAVOURED = 0.9, 0.4
_ALIGNED_REACH, _ALIGNED_SAMPLE = 100, 1000  # the columns by an anchor, and sequences, looked at
_PRIOR_MATCHES = 1  # added to both sides of an odds ratio, so that a few matches imply little
# Nats beyond composition, in a column of a core. Taking the better strand gives up to ln 2 - 1/2.
_INFORMATIVE = 0.25

# Where sequences of given lengths may be aligned: at either middle letter, or at an end.
Anchor = Callable[[NDArray[Any]], NDArray[Any]]
_ANCHORS: dict[Anchor, range] = {
    lambda lengths: lengths // 2: range(-_ALIGNED_REACH // 2, _ALIGNED_REACH // 2),
    lambda lengths: (lengths - 1) // 2: range(-_ALIGNED_REACH // 2, _ALIGNED_REACH // 2),
    lambda lengths: 0 * lengths: range(_ALIGNED_REACH),
    lambda lengths: lengths: range(-_ALIGNED_REACH, 0),
}


class Rule(NamedTuple):
    """A matrix, and the score above which a sequence matches it."""

    pwm: Floats
    threshold: float
    gain: float  # the log likelihood ratio of different shares in the two sets
    share: float  # of our sequences, that match


@dataclass(frozen=True, eq=False)
class TwoSets:
    """Our sequences and theirs, with the same lengths, under independent letters.

    Composition alone makes a matrix match one set more than the other, as it does their shuffles.
    So only an odds ratio beyond that of the shuffles counts. They keep words of length ``kept``
    (with 0 there are no shuffles), and the columns at which both sets were aligned.
    """

    ours: MotifModel
    theirs: MotifModel
    kept: int

    @classmethod
    def of(
        cls, rules: MotifModel, ours: EncodedSequences, theirs: EncodedSequences, kept: int
    ) -> TwoSets:
        frequencies = rules.encoded.background.frequencies
        if rules.both_strands:
            frequencies = (frequencies + frequencies[::-1]) / 2
        texts = (ScoredSequences.under_frequencies(text, frequencies) for text in (ours, theirs))
        one, other = (replace(rules, encoded=text, piece=0, required=False) for text in texts)
        return cls(one, other, kept)

    @cached_property
    def _chains(self) -> tuple[Alignment, Alignment]:
        return Alignment(self.ours), Alignment(self.theirs)

    @cached_property
    def _shuffles(self) -> list[Alignment]:
        if not self.kept:
            return []
        chains, rng = [], np.random.default_rng(0)
        columns = _aligned_columns(self.ours.encoded, self.theirs.encoded)
        for side in self.ours, self.theirs:
            text = side.encoded.repeated(_SHUFFLED_LETTERS, _MOST_COPIES)
            fixed = np.zeros(len(text.codes), bool)
            for anchor, column in columns:
                fixed[_places(text, anchor, column)] = True
            shuffles = ScoredSequences.under_frequencies(
                text.shuffled(rng, self.kept, fixed), side.encoded.background.frequencies
            )
            chains.append(Alignment(replace(side, encoded=shuffles)))
        return chains

    def masked(self, ours: Marks, theirs: Marks) -> TwoSets:
        texts = self.ours.encoded.masked(ours), self.theirs.encoded.masked(theirs)
        return self.of(self.ours, *texts, self.kept)

    def rule(self, pwm: Floats) -> Rule:
        """The threshold at which a matrix best tells the sets apart."""
        return self._best_rule(pwm, self._chains[0].match(pwm)[1])

    def _best_rule(self, pwm: Floats, ours: Floats) -> Rule:
        theirs = self._chains[1].match(pwm)[1]
        levels = np.unique(np.concatenate([ours, theirs, [-np.inf]]))[1:]
        if not len(levels):
            return Rule(pwm, np.inf, 0.0, 0.0)
        cuts = (levels + np.concatenate([levels[:1] - 1, levels[:-1]])) / 2
        shuffles = [chain.match(pwm)[1] for chain in self._shuffles]
        odds = _odds(shuffles[0], shuffles[1], cuts) if shuffles else 1.0
        gains = log_ratio(_above(ours, cuts), len(ours), _above(theirs, cuts), len(theirs), odds)
        best = int(gains.argmax())
        return Rule(pwm, float(cuts[best]), float(gains[best]), float(np.mean(ours > cuts[best])))

    def log_pvalue(self, rule: Rule) -> float:
        """Fisher's test of more of our sequences matching than of theirs.

        They must also exceed their shuffles by more than theirs do, and the weaker test counts.
        """
        ours, theirs = (chain.match(rule.pwm)[1] for chain in self._chains)

        def against(others: Floats, odds: float) -> float:
            matches = [_above(scores, rule.threshold) for scores in (ours, others)]
            return log_fisher(matches[0], len(ours), matches[1], len(others), odds)

        if not self.kept:
            return against(theirs, 1)
        own, other = (chain.match(rule.pwm)[1] for chain in self._shuffles)
        return max(against(theirs, 1), against(own, float(_odds(theirs, other, rule.threshold))))

    def core(self, rule: Rule) -> Rule:
        """The rule without the columns that only follow our composition.

        They make a motif that both sets have match more of ours, which shuffles cannot show, as
        they lack the motif. Each column is judged in the sites that the other columns choose.
        """
        if not rule.share:
            return rule
        text, sites = self.ours.encoded, self._chains[0].match(rule.pwm)[0]
        composition, width = text.background.frequencies, len(rule.pwm)
        letters = text.spelled(sites[sites >= 0], width)
        scores = np.log(rule.pwm / composition)[range(width), letters]
        pwm = rule.pwm.copy()
        for column in range(width):
            rest = np.delete(scores, column, 1).sum(1)
            chosen = letters[rest >= np.quantile(rest, 1 - rule.share), column]
            shares = np.bincount(chosen, minlength=text.size) / len(chosen)
            if np.log(shares[chosen] / composition[chosen]).mean() < _INFORMATIVE:
                pwm[column] = composition
        return self.rule(pwm)

    def refine(self, pwm: Floats, steps: int, rng: np.random.Generator) -> Rule:
        """The best rule met in remaking a matrix from those of our sites that pass its threshold.

        Each site is scored by the matrix of the others, so that a wide one has no advantage.
        """
        text, optimizer = self.ours.encoded, search.Optimizer(self.ours, 0, rng)
        members, counts = np.full(len(text), -1, np.int32), np.zeros(pwm.shape)
        rules = []
        for _ in range(steps + 1):
            sites, scores, _ = self._chains[0].match(pwm)
            if (own := (sites == members) & (sites >= 0)).any():
                bias = np.log(counts / np.maximum(counts - 1, 1e-9))
                bias += np.log1p(-1 / counts.sum(1, keepdims=True))
                scores[own] -= bias[range(len(pwm)), text.spelled(sites[own], len(pwm))].sum(1)
            rules.append(self._best_rule(pwm, scores))
            members = np.where(scores > rules[-1].threshold, sites, -1)
            members, found = optimizer.reframed(members, len(pwm))
            pseudocounts = text.size / 4 + _LOOSENESS * found[0].sum()
            counts = found + pseudocounts * text.background.frequencies
            pwm = counts / counts.sum(1, keepdims=True)
        return max(rules[1:], key=lambda rule: rule.gain)


def _aligned_columns(ours: EncodedSequences, theirs: EncodedSequences) -> list[tuple[Anchor, int]]:
    """The columns at which both sets favour the same letters alike, as windows about a serine do.

    Shuffles that moved those letters would lack what both sets have beside them.
    """

    def shares(text: EncodedSequences, anchor: Anchor, column: int) -> Floats:
        letters = text.codes[_places(text, anchor, column)]
        return np.bincount(letters, minlength=text.size)[: text.size] / len(text)

    texts = [text.subset(np.arange(min(len(text), _ALIGNED_SAMPLE))) for text in (ours, theirs)]
    composition = np.maximum(*(text.frequencies() for text in texts))
    columns = []
    for anchor, reach in _ANCHORS.items():
        for column in reach:
            common = np.minimum(*(shares(text, anchor, column) for text in texts))
            if common.sum() > _ALIKE and (common - composition).clip(0).sum() > _FAVOURED:
                columns.append((anchor, column))
    return columns


def _places(text: EncodedSequences, anchor: Anchor, column: int) -> NDArray[np.int32]:
    """The position of a column, counted from an anchor, in each sequence that has it."""
    lengths = text.lengths
    offsets = anchor(lengths) + column
    places: NDArray[np.int32] = (text.bounds[:-1] + offsets)[(offsets >= 0) & (offsets < lengths)]
    return places


def _above(scores: Floats, cuts: Floats | float) -> Any:
    return len(scores) - np.sort(scores).searchsorted(cuts, "right")


def _odds(one: Floats, other: Floats, cuts: Floats | float) -> Floats:
    """For each threshold, the odds ratio of a match between two sets of scores; at least 1."""
    prior = _PRIOR_MATCHES / min(len(one), len(other))
    shares = (_above(scores, cuts) / len(scores) for scores in (one, other))
    first, second = ((share + prior) / (1 - share + prior) for share in shares)
    odds: Floats = np.maximum(first / second, 1.0)
    return odds


def matched(
    ours: EncodedSequences, theirs: EncodedSequences, width: int
) -> tuple[EncodedSequences, EncodedSequences]:
    """Two sets cut so that neither's sequences have more room for a site than the other's.

    Masked stretches shrink to a letter, and the sequences of a much longer set are cut into pieces.
    Each then has a partner, whose length has the same rank in the other set: it is cropped to that
    length, about its centre or where the sets are aligned, and broken where the partner is.
    """
    texts = [_squeezed(text, width) for text in (ours, theirs)]
    if not all(map(len, texts)):
        return texts[0], texts[1]
    piece = min(
        *(np.median(text.lengths) for text in texts),
        max(_SHORTEST_PIECE, min(text.letters for text in texts) / _ENOUGH_UNITS)
        if min(map(len, texts)) < _ENOUGH_UNITS
        else np.inf,
    )
    units = [_pieces(text, piece) for text in texts]
    anchors = [anchor for anchor, _ in _aligned_columns(*texts)]
    cropped, partners = [], []
    for text, (starts, lengths), (_, others) in zip(texts, units, units[::-1], strict=True):
        ranks = (lengths.argsort(kind="stable").argsort() + 0.5) / len(lengths)
        partners.append(others.argsort(kind="stable")[(ranks * len(others)).astype(int)])
        kept = np.minimum(lengths, others[partners[-1]])
        cut = anchors[0](lengths) - anchors[0](kept) if anchors else (lengths - kept) // 2
        first = starts + cut
        cropped.append(EncodedSequences.of(text.codes, first, first + kept, text.size))
    ours, theirs = cropped
    return _with_breaks(ours, theirs, partners[0]), _with_breaks(theirs, ours, partners[1])


def _with_breaks(
    text: EncodedSequences, other: EncodedSequences, partners: NDArray[Any]
) -> EncodedSequences:
    """Each sequence with the ambiguous letters of its partner in another set, and its own."""
    (breaks,) = np.nonzero(other.codes >= other.size)
    first, end = breaks.searchsorted([other.bounds[partners], other.bounds[partners + 1] - 1])
    owners = np.repeat(np.arange(len(text)), end - first)
    offsets = breaks[first[owners] + ranks_within(end - first)] - other.bounds[partners[owners]]
    return text.masked(
        text.covering(text.bounds[owners] + np.minimum(offsets, text.lengths[owners]), 1)
    )


def _squeezed(text: EncodedSequences, width: int) -> EncodedSequences:
    """The sequences with room for a site, with one ambiguous letter for each run of them."""
    clean = text.codes < text.size
    kept = clean | np.roll(clean, 1)
    bounds = np.cumsum(kept, dtype=np.int32)[text.bounds - 1]
    room = text.has_room(width)
    return EncodedSequences.of(text.codes[kept], bounds[:-1][room], bounds[1:][room] - 1, text.size)


def _pieces(text: EncodedSequences, length: float) -> tuple[NDArray[Any], NDArray[Any]]:
    """Starts and lengths of pieces. Their number is odd, which keeps a peak's summit whole."""
    counts = np.ones(len(text), int)
    if np.median(text.lengths) >= 3 * length:
        counts = np.maximum(1, (text.lengths // length - 1) // 2 * 2 + 1).astype(int)
    lengths = np.repeat(text.lengths // counts, counts)
    return np.repeat(text.bounds[:-1], counts) + ranks_within(counts) * lengths, lengths
