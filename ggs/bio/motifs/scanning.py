"""Scanning sequences for the sites of known motifs."""

from __future__ import annotations

import os
import pickle
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from ggs.bio.alphabet import Alphabet, Codes
from ggs.bio.io.formats import open_text
from ggs.bio.io.genomes import holds_records
from ggs.bio.motifs._columns import WIDTH_LIMIT
from ggs.bio.motifs._scan import words_of
from ggs.bio.motifs.hits import HitArrays, Hits, bed_lines, hits_of
from ggs.bio.motifs.known import KnownMotif, parse_frequencies, usable_background
from ggs.bio.motifs.peaks import resolve_peaks
from ggs.bio.motifs.scoring import ScoreMatrix
from ggs.bio.motifs.streaming import BLOCK, SequenceStream
from ggs.bio.sequences import Sequences, Source
from ggs.errors import listing

Floats = NDArray[np.float64]
Background = str | os.PathLike[str] | Mapping[str, float] | None

DEFAULT_PVALUE = 1e-4  # as in FIMO
MAX_PEAK_LETTERS = 1_000_000_000  # peaks are held in memory; with more, scan the genome
_HITS_AT_ONCE = 100_000  # expected; they take some 30 MB on their way to a file
_LEAST_STEP = 1024
_BACKGROUND_HEAD = 1 << 16  # characters; single letters come first in a background file


class ScanOptions(TypedDict, total=False):
    """The options of a scan.

    Attributes
    ----------
    max_pvalue
        Windows with a greater p-value are not sites. By default 1e-4.
    background
        The letter frequencies behind scores and p-values: ``"uniform"``, a mapping from letters,
        a MEME background file, or a file of sequences to count. By default, the motifs' own.
    both_strands
        Whether to scan the reverse strand too. By default, as the motifs were found.
    genome
        The FASTA or 2bit file, if the sequences are a peak file. Whole peaks are scanned.
    mask_lowercase
        Whether to treat lower-case letters as ambiguous.
    """

    max_pvalue: float
    background: Background
    both_strands: bool | None
    genome: str | os.PathLike[str] | None
    mask_lowercase: bool


class KnownMotifs(list[KnownMotif]):
    """A list of motifs to scan for, or to name others by.

    Attributes
    ----------
    alphabet
        Theirs.
    frequencies
        Of the letters in their background; even, if their file gives none.
    both_strands
        Whether their sites may lie on the reverse strand.
    source
        What to call them in a message.
    """

    def __init__(
        self,
        motifs: Iterable[KnownMotif],
        alphabet: Alphabet,
        frequencies: Floats,
        both_strands: bool,
        source: str,
    ) -> None:
        super().__init__(motifs)
        self.alphabet, self.frequencies = alphabet, frequencies
        self.both_strands, self.source = both_strands, source

    def select(self, *names: str) -> KnownMotifs:
        """The motifs with any of these identifiers or names, in either case."""
        keys = [{motif.id.lower(), motif.name.lower()} for motif in self]
        if missing := [name for name in names if not any(name.lower() in key for key in keys)]:
            raise ValueError(f"{self.source} has no motif called {listing(missing)}")
        wanted = {name.lower() for name in names}
        chosen = [motif for motif, key in zip(self, keys, strict=True) if key & wanted]
        return KnownMotifs(chosen, self.alphabet, self.frequencies, self.both_strands, self.source)

    def scan(self, sequences: Source, **options: Unpack[ScanOptions]) -> Hits:
        """Find every window that matches one of the motifs.

        Parameters
        ----------
        sequences
            As for `find_motifs`, or a 2bit file. A file is read a block at a time.
        **options
            See `ScanOptions`.

        Returns
        -------
        Hits
            A list of `Hit`.
        """
        scanner = _Scanner(self, sequences, **options)
        batches = [*scanner.batches()]
        return Hits(hits_of(batches, self, scanner.records), scanner.records)

    def bed(self, sequences: Source, **options: Unpack[ScanOptions]) -> Iterator[str]:
        """The lines that ``scan(...).write`` writes, without holding the sites in memory."""
        scanner = _Scanner(self, sequences, **options)
        # A record's name and place in its genome are settled only by the whole file.
        with tempfile.TemporaryFile() as spool:
            sizes = [spool.write(pickle.dumps(batch)) for batch in scanner.batches()]
            spool.seek(0)
            batches = (pickle.loads(spool.read(size)) for size in sizes)
            yield from bed_lines(hits_of(batches, self, scanner.records), scanner.records)


class _Scanner:
    """One pass over sequences with a set of motifs."""

    def __init__(
        self,
        motifs: KnownMotifs,
        sequences: Source,
        *,
        max_pvalue: float = DEFAULT_PVALUE,
        background: Background = None,
        both_strands: bool | None = None,
        genome: str | os.PathLike[str] | None = None,
        mask_lowercase: bool = False,
    ) -> None:
        if not 0 < max_pvalue <= 1:
            raise ValueError(f"max_pvalue= must be above 0 and at most 1, not {max_pvalue!r}")
        alphabet = self.alphabet = motifs.alphabet
        both = motifs.both_strands if both_strands is None else both_strands
        self.both_strands = bool(both) and alphabet.is_nucleic
        given = motifs.frequencies if background is None else _frequencies(background, alphabet)
        frequencies = usable_background(given, self.both_strands)
        matrices = [ScoreMatrix(motif, frequencies, max_pvalue) for motif in motifs]
        self.matrices = {index: one for index, one in enumerate(matrices) if one.is_reachable}
        if weak := [motif.id for i, motif in enumerate(motifs) if i not in self.matrices]:
            warnings.warn(
                f"no word has a p-value of {max_pvalue:g} or less for {listing(weak, 3)}, so "
                "there can be no sites; short motifs need a higher threshold",
                stacklevel=3,
            )
        expected = max_pvalue * (1 + self.both_strands) * max(1, len(self.matrices))
        self.step = int(np.clip(_HITS_AT_ONCE / expected, _LEAST_STEP, BLOCK))
        (source,) = resolve_peaks(
            [sequences], genome, None, alphabet, mask_lowercase, MAX_PEAK_LETTERS
        )
        self.stream = SequenceStream(source, alphabet, mask_lowercase and genome is None)

    @property
    def records(self) -> Sequences:
        return self.stream.records

    def batches(self) -> Iterator[HitArrays]:
        """The hits of each stretch in turn."""
        text, position = np.zeros(0, np.uint8), 0
        for block in self.stream:
            text = np.concatenate([text, block])
            # A window that starts later may end in the next block.
            while (starts := min(self.step, len(text) - WIDTH_LIMIT)) > 0:
                yield from self._hits(text[: starts + WIDTH_LIMIT], starts, position)
                text, position = text[starts:], position + starts
        yield from self._hits(text, len(text), position)

    def _hits(self, codes: Codes, starts: int, position: int) -> Iterator[HitArrays]:
        words, parts = words_of(codes, self.alphabet.size), []
        for index, matrix in self.matrices.items():
            at, reverse, scores = matrix.sites(codes, words, self.both_strands, starts).T
            if len(at):
                letters = self._letters(codes, at, reverse == 1, len(matrix.matrix))
                owner, pvalues = np.full(len(at), index, np.int32), matrix.pvalues(scores)
                strands = reverse.astype(np.int8)
                parts.append((position + at, strands, owner, pvalues, matrix.bits(scores), letters))
        if parts:
            found = HitArrays(*map(np.concatenate, zip(*parts, strict=True)))
            order = np.argsort(found.positions, kind="stable")
            yield HitArrays(*(column[order] for column in found))

    def _letters(
        self, codes: Codes, starts: NDArray[np.int64], reverse: NDArray[np.bool_], width: int
    ) -> NDArray[np.bytes_]:
        windows = np.lib.stride_tricks.sliding_window_view(codes, width)[starts]
        windows[reverse] = 3 - windows[reverse, ::-1]
        return np.frombuffer(self.alphabet.decode(windows).encode(), f"S{width}")


def _frequencies(background: Background, alphabet: Alphabet) -> Floats:
    """The letter frequencies that ``background`` stands for."""
    if isinstance(background, Mapping):
        return parse_frequencies([str(w) for pair in background.items() for w in pair], alphabet)
    if not isinstance(background, (str, os.PathLike)):
        raise TypeError(f"background must be 'uniform', a mapping or a path, not {background!r}")
    if background == "uniform":
        return np.ones(alphabet.size)
    if not holds_records(background):
        with open_text(background) as text:
            lines = text.read(_BACKGROUND_HEAD).splitlines()
            words = [word for line in lines for word in line.partition("#")[0].split()]
            return parse_frequencies(words, alphabet)
    counts = np.ones(alphabet.size + 1)
    for block in SequenceStream(background, alphabet, mask_lowercase=False):
        counts += np.bincount(block, minlength=len(counts))
    return counts[:-1]
