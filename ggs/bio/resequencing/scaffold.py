"""From contigs to a sequence for each record, with N where none reaches."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ggs.bio.alphabet import Codes
from ggs.bio.resequencing.fitting import Fit
from ggs.bio.resequencing.initial_path import is_closed
from ggs.bio.resequencing.layout import Contig, End, Layout
from ggs.bio.resequencing.model import OPEN

_SURE_OVERLAP = 12  # letters, which agree by chance once in 16 million
_SPACER = 10  # the N that stand for a stretch of unknown length


class Scaffold(NamedTuple):
    """The sample's sequence for one record."""

    letters: Codes
    confidence: NDArray[np.float32]
    circular: bool


def scaffolds(fit: Fit) -> list[Scaffold]:
    """A sequence for each record of the reference."""
    layout = Layout(fit)
    layout.link(tentative=True)
    layout.extend()
    layout.link(tentative=False)
    layout.duplicate()
    layout.trim()
    contigs = layout.contigs()
    members: list[list[int]] = [[] for _ in fit.bounds[1:]]
    for index in contigs:
        members[layout.records[index]].append(index)
    return [
        _scaffold(
            {index: contigs[index] for index in own}, layout.links, fit.graph.k, low, high - 1
        )
        for own, (low, high) in zip(members, itertools.pairwise(fit.bounds.tolist()), strict=True)
    ]


def _scaffold(
    contigs: dict[int, Contig], links: dict[End, End], k: int, low: int, high: int
) -> Scaffold:
    """The contigs of the record that lies from ``low`` to ``high``, joined and padded with N."""
    if not contigs:
        return Scaffold(*_unknown(high - low)[:2], False)
    first = next(iter(contigs))
    chains = _chains(contigs, links, k)
    whole = _joined(chains, k)
    letters, confidence = whole.letters, whole.confidence
    # The last contig leads into the first, and so repeats its first k - 1 letters. They overhang
    # the reference, unless that too has a terminal repeat.
    overhang = (whole.end - whole.begin) - (high - low)
    if circular := (first, 0) in links and is_closed(letters, k) and not -k < 2 * overhang < k:
        lead = contigs[first].begin - low
        letters, confidence = np.roll(letters[: 1 - k], lead), np.roll(confidence[: 1 - k], lead)
    else:
        parts = [_unknown(whole.begin - low), whole, _unknown(high - whole.end)]
        letters, confidence = _end_to_end(parts)[:2]
    return Scaffold(letters, np.where(letters < 4, confidence, 0), bool(circular))


def _chains(contigs: dict[int, Contig], links: dict[End, End], k: int) -> list[Contig]:
    """Linked contigs as one, in the order and on the strand of the reference where that is free."""
    origin = (next(iter(contigs)), 0)
    chains, left = [], dict(contigs)

    def onward(end: End) -> list[End]:
        """The ends by which further contigs are entered. A circle is cut at the record's start."""
        entered = []
        while origin not in (end, other := links.get(end, origin)) and other[0] in left:
            del left[other[0]]
            entered.append(other)
            end = (other[0], 1 - other[1])
        return entered

    for index in contigs:
        if left.pop(index, None):
            before = [(one, 1 - side) for one, side in reversed(onward((index, 0)))]
            order = [*before, (index, 0), *onward((index, 1))]
            parts = [contigs[one].flipped() if side else contigs[one] for one, side in order]
            chain = _end_to_end([parts[0], *(part.cut(k - 1, 0) for part in parts[1:])])
            begin, end = min(part.begin for part in parts), max(part.end for part in parts)
            if not any(side for _, side in order) and order == sorted(order):
                begin, end = parts[0].begin, parts[-1].end
            chains.append(chain._replace(begin=begin, end=end))
    return chains


def _joined(chains: list[Contig], k: int) -> Contig:
    """Contigs in order: merged where they overlap, and else with N between."""
    parts, end = [chains[0]], chains[0].end
    for chain in chains[1:]:
        last, gap = parts[-1], chain.begin - end
        end = max(end, chain.end)
        overlap = _overlap(last.letters, chain.letters, -gap, k)
        if overlap is None:
            parts += [_unknown(gap if gap > 0 else _SPACER), chain]
            continue
        _reconcile(
            last.cut(len(last.letters) - overlap, 0), chain.cut(0, len(chain.letters) - overlap)
        )
        if overlap < _SURE_OVERLAP:  # no k-mer spans the join, so it could hide a gap
            chain.confidence[overlap] = min(chain.confidence[overlap], OPEN)
        parts[-1:] = [last.cut(0, overlap), chain]
    return _end_to_end(parts)._replace(end=end)


def _reconcile(other: Contig, kept: Contig) -> None:
    """Give a contig the surer letters of one that covers the same stretch; N if both are unsure."""
    ours, theirs = (np.where(one.letters < 4, one.confidence, 0) for one in (kept, other))
    clash = (kept.letters != other.letters) & (np.minimum(ours, theirs) > 0)
    kept.letters[theirs > ours] = other.letters[theirs > ours]
    kept.confidence[:] = np.maximum(ours, theirs)
    kept.letters[clash & ((ours > OPEN) == (theirs > OPEN))] = 4


def _overlap(left: Codes, right: Codes, expected: int, k: int) -> int | None:
    """The letters that two contigs share: as the reference has it if they mostly agree so."""
    most = min(len(left), len(right)) - 1

    def differences(size: int) -> int:
        tail, head = left[len(left) - size :], right[:size]
        return int(np.count_nonzero((tail != head) & (tail < 4) & (head < 4)))

    if 0 <= expected <= most and differences(expected) <= (expected > 0) + expected // 10:
        return expected
    sizes = range(min(k - 1, most), _SURE_OVERLAP - 1, -1) if expected > -k else ()
    return next((size for size in sizes if differences(size) <= size // (2 * _SURE_OVERLAP)), None)


def _unknown(size: int) -> Contig:
    return Contig(np.full(max(size, 0), 4, np.uint8), np.zeros(max(size, 0), np.float32), 0, 0)


def _end_to_end(parts: list[Contig]) -> Contig:
    letters, confidence, begins, ends = zip(*parts, strict=True)
    return Contig(np.concatenate(letters), np.concatenate(confidence), begins[0], ends[-1])
