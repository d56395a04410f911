"""Tandem repeats. They are hidden from the search, and each unit is tested by itself."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ggs.bio.motifs import _background, seeds
from ggs.bio.motifs.background import Floats
from ggs.bio.motifs.contrast import Rule, TwoSets, matched
from ggs.bio.motifs.encoded import EncodedSequences, Marks
from ggs.bio.motifs.model import MotifModel
from ggs.bio.motifs.repeats import BEYOND_CHANCE, strands

_MAX_PERIOD = 12
_FIRM = 0.5  # the probability above which a column counts as one letter
_RUN = 7  # repeated letters: on two strands, a run of eight is poly-A and no binding site
_MOSTLY = 0.75  # of a motif's firm columns
_STRETCHES = 2000  # enough to count the common units of tandem repeats
_SHUFFLES, _SHUFFLED_LETTERS = 8, 200_000  # the most of each: more add little to the test's power
_UNITS = 4  # the commonest are tested
# A unit must be repeated in so many places, and in this share of the sequences: any 100 bases of a
# genome have a microsatellite about as often.
_FEWEST, _RAREST = 3, 0.02
# A repeat's matrix has so many bits, if three units have no more: 12, 20 or 30 bases. Shuffles of a
# long repeat keep short runs of it, so that only a wide matrix tells them apart.
_BITS = np.array([24, 40, 60])


class Tandem(NamedTuple):
    """A repeated unit, the rule by which sequences have it, and its log E-value."""

    unit: bytes
    rule: Rule
    log_evalue: float


def _net_letters(size: int) -> int:
    return int(np.ceil(BEYOND_CHANCE / np.log2(size)))


def marked(text: EncodedSequences) -> Marks:
    """The positions in tandem repeats."""
    marks = np.zeros(len(text.codes), np.uint8)
    _background.mark_tandems(text.codes, text.size, _MAX_PERIOD, _net_letters(text.size), marks)
    return marks.view(np.bool_)


def is_tandem(pwm: Floats, both_strands: bool) -> bool:
    """Whether a motif is a microsatellite or poly-A, whose impure copies escaped the mask."""
    size = pwm.shape[1]
    consensus = np.where(pwm.max(1) > _FIRM, pwm.argmax(1), size).astype(np.uint8)
    marks = np.zeros_like(consensus)
    _background.mark_tandems(consensus, size, _MAX_PERIOD, _net_letters(size), marks)
    if both_strands:  # on one strand, runs of a letter are what many proteins bind in RNA
        _background.mark_tandems(consensus, size, 1, _RUN, marks)
    return bool(marks.sum() > _MOSTLY * np.count_nonzero(consensus < size))


def is_run_of(pwm: Floats, units: Iterable[bytes], both_strands: bool) -> bool:
    """Whether a motif is just three or more copies of one of these units of several letters."""
    (firm,) = np.nonzero(pwm.max(1) > _FIRM)
    letters = pwm.argmax(1)[firm.min(initial=len(pwm)) : firm.max(initial=0) + 1].astype(np.uint8)
    return any(
        len(letters) >= 3 * len(unit) > 3 and strand in unit * (len(letters) + 1)
        for unit in units
        for strand in strands(letters.tobytes(), both_strands)
    )


def _units(text: EncodedSequences, marks: Marks, both_strands: bool) -> Counter[bytes]:
    """About how many of the marked stretches repeat each unit."""
    stretches = (np.flatnonzero(np.diff(marks)) + 1).reshape(-1, 2)
    step, counts = 1 + len(stretches) // _STRETCHES, Counter[bytes]()
    for start, end in stretches[::step].tolist():
        unit = unit_of(text.codes[start:end].tobytes(), both_strands)
        if unit and max(unit) < text.size:
            counts[unit] += step
    return counts


def unit_of(letters: bytes, both_strands: bool) -> bytes:
    """The shortest unit that most of ``letters`` repeat, in its first rotation; or nothing."""
    codes = np.frombuffer(letters, np.uint8)
    for period in range(1, min(_MAX_PERIOD, len(letters) // 2) + 1):
        if np.count_nonzero(codes[period:] == codes[:-period]) > _MOSTLY * (len(codes) - period):
            unit = bytes(
                max(set(phase), key=phase.count)
                for phase in (letters[at::period] for at in range(period))
            )
            either = strands(unit, both_strands)
            return min(one[at:] + one[:at] for one in either for at in range(period))
    return b""


def enriched(
    model: MotifModel, marks: Marks, control: EncodedSequences | None, rng: np.random.Generator
) -> list[Tandem]:
    """The common units among the marked repeats, tested against a control or shuffled copies."""
    text, fewest = model.encoded, max(_FEWEST, _RAREST * len(model.encoded))
    common = _units(text, marks, model.both_strands).most_common(_UNITS)
    if not (units := [unit for unit, count in common if count >= fewest]):
        return []
    kept = 0 if control is None else 1  # shuffles that kept pairs would keep the repeats
    if control is None:
        control = text.repeated(_SHUFFLED_LETTERS, _SHUFFLES).shuffled(rng)
    contrast = TwoSets.of(model, *matched(text, control, model.min_width), kept)
    found = []
    for unit in units:
        widths = np.maximum(np.rint(_BITS / np.log2(text.size)).astype(int), 3 * len(unit))
        words = [
            np.resize(np.frombuffer(unit, np.uint8), max(width, model.min_width))
            for width in widths
        ]
        rules = [contrast.rule(seeds.matrix(model, word)) for word in words]
        rule = max(rules, key=lambda rule: rule.gain)
        # Every unit of this length might have been tried, at each width and number of mismatches.
        tests = len(unit) * np.log(text.size) + np.log(widths.sum() / 2)
        found.append(Tandem(unit, rule, float(tests + contrast.log_pvalue(rule))))
    return sorted(found, key=lambda tandem: tandem.log_evalue)
