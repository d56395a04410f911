"""The records that a spectrum is compared with."""

from __future__ import annotations

import string
from typing import NamedTuple

from ggs.bio.alphabet import DNA, PLACEHOLDERS, Alphabet, Codes
from ggs.bio.counting import read_nucleic
from ggs.bio.io.regions import Region
from ggs.bio.kmers import MAX_LENGTH
from ggs.bio.sequences import Sequences, Source, read_sequences

# A variant quotes the reference as it is written, ambiguity codes included.
_AS_WRITTEN = Alphabet("of nucleotides", string.ascii_uppercase + PLACEHOLDERS)


class Reference(NamedTuple):
    """One record, and where in a genome its header places it."""

    name: str
    text: str
    codes: Codes
    alphabet: Alphabet
    region: Region | None

    def flipped(self) -> Reference:
        """The other strand, as DNA."""
        codes = DNA.reverse_complement(self.codes)
        return self._replace(text=DNA.decode(codes), codes=codes, alphabet=DNA)


def read_reference(source: Source) -> list[Reference]:
    if not isinstance(source, Sequences):
        source = read_sequences(source, _AS_WRITTEN, max_letters=MAX_LENGTH)
    texts = [source.text(index) for index in range(len(source))]
    try:
        coded = read_nucleic(texts)
    except ValueError:
        raise ValueError(f"{source.source}: the reference is not DNA or RNA") from None
    if not (coded.codes < 4).any():
        raise ValueError(f"{source.source}: the reference has no letter but N")
    records = zip(source.names, texts, coded, source.regions, strict=True)
    return [
        Reference(name, text, codes, coded.alphabet, region)
        for name, text, codes, region in records
    ]
