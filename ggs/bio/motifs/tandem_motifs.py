"""Short tandem repeats as motifs. The search cannot see them, so each unit is tested by itself."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ggs.bio.motifs import repeats, seeds
from ggs.bio.motifs.contrast import Rule, TwoSets, matched
from ggs.bio.motifs.encoded import EncodedSequences, Marks
from ggs.bio.motifs.model import MotifModel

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


def enriched(
    model: MotifModel, marks: Marks, control: EncodedSequences | None, rng: np.random.Generator
) -> list[Tandem]:
    """The common units among the marked repeats, tested against a control or shuffled copies."""
    text, fewest = model.encoded, max(_FEWEST, _RAREST * len(model.encoded))
    common = repeats.tandem_units(text, marks, model.both_strands).most_common(_UNITS)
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
