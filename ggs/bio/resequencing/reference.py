"""The one sequence that a spectrum is compared with."""

from __future__ import annotations

import string
from typing import NamedTuple

from ggs.bio.alphabet import PLACEHOLDERS, Alphabet, Codes
from ggs.bio.kmers import MAX_LENGTH, read_nucleic
from ggs.bio.sequences import Sequences, Source, read_sequences

# A VCF record must quote the reference as it is written, ambiguity codes included.
_AS_WRITTEN = Alphabet("of nucleotides", string.ascii_uppercase + PLACEHOLDERS)


class Reference(NamedTuple):
    name: str
    text: str
    codes: Codes
    alphabet: Alphabet


def read_reference(source: Source) -> Reference:
    if not isinstance(source, Sequences):
        source = read_sequences(source, _AS_WRITTEN, max_letters=MAX_LENGTH)
    if len(source) > 1:
        raise ValueError(f"{source.source}: a reference is one sequence, not {len(source):,}")
    text = source.text(0)
    try:
        coded = read_nucleic([text])
    except ValueError:
        raise ValueError(f"{source.source}: the reference is not DNA or RNA") from None
    if not (coded.codes < 4).any():
        raise ValueError(f"{source.source}: the reference has no letter but N")
    return Reference(source.names[0], text, coded.codes, coded.alphabet)
