"""From peak files and their genome to sequences."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path

from ggs.bio.alphabet import DNA, Alphabet
from ggs.bio.io.formats import label_of
from ggs.bio.io.genomes import fetch, holds_records
from ggs.bio.io.peak_files import Peak, holds_peaks, read_peaks
from ggs.bio.io.regions import Region
from ggs.bio.sequences import Sequences, Source, read_sequences
from ggs.errors import listing

#: The share of peaks that may lie on contigs that the genome lacks. Unplaced contigs, which many
#: copies of a genome leave out, hold up to a few percent.
MAX_UNPLACED = 0.05
#: The share of peaks in runs of N that draws a warning. No read maps there, so any is odd.
MAX_BLANK = 0.005
#: The bases by which a peak may overrun its contig: more than a fragment's length.
MAX_OVERHANG = 2000

_COMPLEMENT = str.maketrans("ACGTUacgtu", "TGCAAtgcaa")


@dataclass(frozen=True, eq=False)
class PeakSequences(Sequences):
    """Sequences that were cut from a genome.

    Attributes
    ----------
    places
        Where each lies.
    genome
        What to call the genome.
    size
        The bases taken about each summit, or None for whole peaks.
    """

    places: list[Region] = field(repr=False, kw_only=True)
    genome: str = field(kw_only=True)
    size: int | None = field(kw_only=True)

    @cached_property
    def regions(self) -> list[Region | None]:
        return [*self.places]


def resolve_peaks(
    sources: Sequence[Source],
    genome: str | os.PathLike[str] | None,
    size: int | None,
    alphabet: Alphabet | str | None,
    mask_lowercase: bool,
    max_letters: int,
) -> list[Source]:
    """``sources`` with each peak file replaced by its `PeakSequences`. The genome is read once."""
    files = [index for index, source in enumerate(sources) if holds_peaks(source)]
    if genome is None:
        if files:
            raise ValueError(
                f"{label_of(sources[files[0]])} is a BED or peak file, so name its genome "
                "with genome="
            )
        return [*sources]
    if not isinstance(genome, (str, os.PathLike)):
        raise TypeError(f"genome must be the path of a FASTA or 2bit file, not {genome!r:.60}")
    files = sorted({*files, *(i for i, source in enumerate(sources) if _is_stream(source))})
    if not files and (not isinstance(sources[0], (str, os.PathLike)) or holds_records(sources[0])):
        raise ValueError("genome= is for BED and peak files, but the input is sequences already")
    chosen = Alphabet.of(alphabet or DNA)
    if not chosen.is_nucleic:
        raise ValueError(f"peaks in a genome are DNA or RNA, not {chosen.name}")

    peaks = {index: read_peaks(sources[index]) for index in files or [0]}
    windows = {index: [_window(peak, size) for peak in found] for index, found in peaks.items()}
    for index, regions in windows.items():
        if sum(region.end - region.start for region in set(regions)) > max_letters:
            raise ValueError(
                f"{label_of(sources[index])}: more than the limit of {max_letters:,} letters; "
                "use fewer peaks or a smaller size="
            )
    wanted = [*dict.fromkeys(region for regions in windows.values() for region in regions)]
    lengths, texts = fetch(genome, wanted, mask_lowercase)
    letters = dict(zip(wanted, texts, strict=True))
    resolved = [*sources]
    for index, regions in windows.items():
        label, assembly = label_of(sources[index]), label_of(genome)
        _check_assembly(peaks[index], lengths, label, assembly)
        cut = {_fitted(one, letters[one]): letters[one] for one in regions if letters[one]}
        if cut and (empty := sum(not letters[one] for one in regions if one.name in lengths)):
            warnings.warn(f"{empty:,} peaks of {label} have no bases in {assembly}", stacklevel=3)
        read = _encode(cut, chosen, mask_lowercase, label, assembly)
        parts = {part.name: getattr(read, part.name) for part in fields(read)}
        parts["source"] = label
        resolved[index] = PeakSequences(**parts, places=[*cut], genome=assembly, size=size)
    return resolved


def _is_stream(source: Source) -> bool:
    """Whether it is standard input or a pipe, which cannot be looked into beforehand."""
    if not isinstance(source, (str, os.PathLike)):
        return False
    return os.fspath(source) == "-" or (os.path.exists(source) and not Path(source).is_file())  # noqa: PTH110


def _window(peak: Peak, size: int | None) -> Region:
    if size is None:
        return Region(peak.contig, peak.start, peak.end, peak.strand)
    start = peak.summit - size // 2
    return Region(peak.contig, max(0, start), start + size, peak.strand)


def _fitted(region: Region, letters: str) -> Region:
    return region._replace(end=region.start + len(letters))


def _check_assembly(peaks: list[Peak], lengths: dict[str, int], label: str, genome: str) -> None:
    """Refuse peaks that were not called on this genome."""
    lost = [peak.contig for peak in peaks if peak.contig not in lengths]
    names = [*dict.fromkeys(lost)]
    spellings = {_stem(name): name for name in lengths}
    for name in names:
        if other := spellings.get(_stem(name)):
            raise ValueError(
                f"{label} and {genome} name their chromosomes differently: {name!r} in the peaks "
                f"is {other!r} in the genome. Use the genome that the reads were mapped to"
            )
    absent = f"{len(lost):,} of the {len(peaks):,} peaks of {label} are on {listing(names, 3)}"
    if len(lost) > MAX_UNPLACED * len(peaks):
        raise ValueError(
            f"{absent}, but {genome} has no such chromosome: it has {listing([*lengths], 3)}. "
            "It is the wrong assembly, or names its chromosomes differently"
        )
    # A caller may extend a peak a little past the end of its contig, but cannot start one there.
    beyond = [
        peak
        for peak in peaks
        if max(peak.start, peak.end - MAX_OVERHANG) >= lengths.get(peak.contig, math.inf)
    ]
    if beyond:
        contig, start, end, *_ = beyond[0]
        raise ValueError(
            f"{genome} is the wrong assembly for {label}: {contig} has {lengths[contig]:,} bases, "
            f"but a peak lies at {start:,}-{end:,} ({len(beyond):,} in all lie beyond the end "
            "of their chromosome)"
        )
    if lost:
        warnings.warn(f"{absent}, which {genome} lacks, and are left out", stacklevel=4)


def _stem(name: str) -> str:
    return name.lower().removeprefix("chr")


def _encode(
    cut: dict[Region, str], alphabet: Alphabet, mask_lowercase: bool, label: str, genome: str
) -> Sequences:
    """The regions' letters, each read along its strand."""
    if not cut:
        raise ValueError(f"{label}: its peaks are all empty; set size= to take bases about them")
    blank = sum(not text.strip("Nn") for text in cut.values())
    if blank > MAX_BLANK * len(cut):
        message = (
            f"{blank:,} of the {len(cut):,} peaks of {label} are all N in {genome}, so it is "
            "the wrong assembly or is hard-masked"
        )
        if blank == len(cut):
            raise ValueError(message)
        warnings.warn(message, stacklevel=4)
    records = {
        f"{name}:{start}-{end}" + "(-)" * (strand == "-"): (
            text[::-1].translate(_COMPLEMENT) if strand == "-" else text
        )
        for (name, start, end, strand), text in cut.items()
    }
    try:
        return read_sequences(records, alphabet, mask_lowercase=mask_lowercase)
    except ValueError as error:
        raise ValueError(f"{genome}: {error}") from None
