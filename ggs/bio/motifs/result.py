"""What `find_motifs` returns."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Unpack

from ggs._files import replacing_all
from ggs.bio.motifs import output, report
from ggs.bio.motifs.hits import Hits
from ggs.bio.motifs.motif import Motif, Survey
from ggs.bio.motifs.report import Provenance
from ggs.bio.motifs.scanning import KnownMotifs, ScanOptions
from ggs.bio.sequences import Source


class Motifs(list[Motif]):
    """A list of motifs, the most prominent first.

    Attributes
    ----------
    survey : Survey
        What was searched, and how.
    provenance : Provenance
        The call, the control and the database, as the report names them.
    """

    FILES = ("motifs.meme", "motifs.tsv", "sites.bed", "report.html")

    def __init__(self, motifs: Iterable[Motif], survey: Survey, provenance: Provenance) -> None:
        super().__init__(motifs)
        self.survey, self.provenance = survey, provenance

    def scan(self, sequences: Source, **options: Unpack[ScanOptions]) -> Hits:
        """Find every window of other sequences that matches a motif. See `KnownMotifs.scan`."""
        survey = self.survey
        known = [output.as_known(rank, motif) for rank, motif in enumerate(self, 1)]
        alphabet, source = survey.sequences.alphabet, survey.sequences.source
        motifs = KnownMotifs(known, alphabet, survey.frequencies, survey.both_strands, source)
        return motifs.scan(sequences, **options)

    def write(self, folder: str | os.PathLike[str]) -> None:
        """Write `FILES` and an SVG file for each logo, all or none, into a folder."""
        with writing(folder) as write:
            write(self)

    def __str__(self) -> str:
        if not self:
            return "No significant motif"
        rows = [("#", "consensus", "sites", "E-value", "name" * bool(self.provenance.database))]
        for rank, motif in enumerate(self, 1):
            notes = [*(match.label for match in motif.matches[:1]), "(repeat)" * motif.repeat]
            sites, name = f"{len(motif.sites):,}", " ".join(notes).strip()
            rows.append((str(rank), motif.consensus, sites, motif.evalue_text, name))
        wide, long = (max(len(row[column]) for row in rows) for column in (1, 3))
        lines = (f"{a:>2}  {b:{wide}}  {c:>7}  {d:{long}}  {e}" for a, b, c, d, e in rows)
        return "\n".join(line.rstrip() for line in lines)

    def _repr_html_(self) -> str:
        return "".join(motif._repr_html_() for motif in self) or str(self)


@contextmanager
def writing(folder: str | os.PathLike[str]) -> Iterator[Callable[[Motifs], None]]:
    """A function that writes motifs into a folder. One that cannot be written is refused now."""
    logos: list[Path] = []
    if (shelf := Path(folder, "logos")).exists() and not shelf.is_dir():
        raise ValueError(f"{shelf} must be a folder, for the logos")

    def write(motifs: Motifs) -> None:
        survey = motifs.survey
        page = report.page(motifs, survey, motifs.provenance)
        texts = output.meme(motifs, survey), output.table(motifs), output.bed(motifs, survey), page
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text, encoding="utf-8")
        logos.extend(Path(folder, output.logo_file(rank + 1)) for rank in range(len(motifs)))
        with replacing_all(*logos) as pictures:
            for path, motif in zip(pictures, motifs, strict=True):
                path.write_text(report.logo(motif), encoding="utf-8")

    with replacing_all(*(Path(folder, name) for name in Motifs.FILES)) as paths:
        yield write
    for path in shelf.glob("motif-*.svg"):  # of an earlier run with more motifs
        if re.fullmatch(r"motif-\d+", path.stem) and path not in logos:
            path.unlink()
