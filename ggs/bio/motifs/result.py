"""What `find_motifs` returns."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from ggs._files import replacing_all
from ggs.bio.motifs import output, report
from ggs.bio.motifs.motif import Motif, Survey


class Motifs(list[Motif]):
    """A list of motifs, the most prominent first.

    Attributes
    ----------
    survey : Survey
        What was searched, and how.
    """

    FILES = ("motifs.meme", "sites.bed", "report.html")

    def __init__(self, motifs: Iterable[Motif], survey: Survey) -> None:
        super().__init__(motifs)
        self.survey = survey

    def texts(self) -> tuple[str, str, str]:
        """The contents of `FILES`."""
        survey = self.survey
        return output.meme(self, survey), output.bed(self, survey), report.page(self, survey)

    def write(self, folder: str | os.PathLike[str]) -> None:
        """Write ``motifs.meme``, ``sites.bed`` and ``report.html``, all or none, into a folder."""
        with replacing_all(*(Path(folder, name) for name in self.FILES)) as paths:
            for path, text in zip(paths, self.texts(), strict=True):
                path.write_text(text, encoding="utf-8")

    def __str__(self) -> str:
        if not self:
            return "No significant motif"
        wide = max(9, *(motif.width for motif in self))
        rows = [("#", "consensus", "sites", "E-value")]
        rows += [
            (str(rank), motif.consensus, f"{len(motif.sites):,}", motif.evalue_text)
            for rank, motif in enumerate(self, 1)
        ]
        return "\n".join(f"{a:>2}  {b:{wide}}  {c:>7}  {d}" for a, b, c, d in rows)

    def _repr_html_(self) -> str:
        return "".join(motif._repr_html_() for motif in self) or str(self)
