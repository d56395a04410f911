"""Sequences and tracks that are already in memory, as the pieces of text that a file gives."""

from __future__ import annotations

import io
import numbers
import string
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ggs.bio.io.formats import FormatError, Piece, first_word, pieces

_BLOCK = 1 << 20
_MISSING = ("NoneType", "NAType", "MaskedConstant")  # by name, so that pandas is not imported


def pieces_in_memory(source: Any) -> Iterator[Piece]:
    """The records of any source but a path."""
    if isinstance(source, str) and source.lstrip("\ufeff" + string.whitespace)[:1] in (">", "@"):
        source = io.StringIO(source.lstrip("\ufeff"), newline=None)
    if isinstance(source, io.TextIOBase):
        yield from pieces(source)  # type: ignore[arg-type]
        return
    for number, (name, record) in enumerate(_records(source), 1):
        letters = _text_of(record)
        if letters is None:
            raise TypeError(
                f"sequence {number} must be a string, a Biopython record or a track of digits, "
                f"not {record!r:.60}"
            )
        yield _header_of(record) if name is None else str(name), letters[:_BLOCK]
        for start in range(_BLOCK, len(letters), _BLOCK):
            yield None, letters[start : start + _BLOCK]


def _records(source: Any) -> Iterable[tuple[Any, Any]]:
    if hasattr(source, "columns") and hasattr(source, "items"):  # a DataFrame
        columns = list(source.items())
        if len(columns) != 1 or _track_of(columns[0][1]) is not None:
            return columns
        source = columns[0][1]  # of sequences
    if (text := _text_of(source)) is not None:
        return [(_header_of(source), text)]
    if hasattr(source, "items"):
        named: Iterable[tuple[Any, Any]] = source.items()
        return named
    if isinstance(source, Iterable):
        return (r if isinstance(r, tuple) and len(r) == 2 else (None, r) for r in source)
    raise TypeError(
        "sequences must be a path, a string, strings, a mapping from names to sequences or "
        f"Biopython records, not {type(source).__name__}"
    )


def _text_of(record: Any) -> str | None:
    """The text of a string, ``Seq``, ``SeqRecord`` or numeric track, and None for anything else."""
    if isinstance(record, str):
        return record
    record = record if hasattr(record, "items") else getattr(record, "seq", record)
    if isinstance(record, bytes | bytearray):
        return record.decode("latin-1")
    if isinstance(record, str) or hasattr(record, "reverse_complement"):
        return str(record)
    return _track_of(record)


def _is_value(kind: type) -> bool:
    return issubclass(kind, numbers.Real | np.bool_) or kind.__name__ in _MISSING


def _track_of(values: Any) -> str | None:
    """One row or column of numbers as digits, with ``?`` where one is missing."""
    if isinstance(values, list | tuple) and values and _is_value(type(values[0])):
        track = np.fromiter(values, object, len(values))
    elif hasattr(values, "__array__") and np.ndim(values):
        track = np.asarray(values)
    else:
        return None
    if track.dtype == object and all(map(_is_value, set(map(type, track.flat)))):
        cells = [np.nan if type(one).__name__ in _MISSING else one for one in track.flat]
        track = np.array(cells, float).reshape(track.shape)
    if track.dtype.kind not in "biuf":
        return None
    missing = np.isnan(track) | (np.ma.getmask(values) if np.ma.isMA(values) else False)
    if track.size not in track.shape or not (missing | np.isin(track, np.arange(10))).all():
        raise FormatError(
            "a numeric track must be one row or column of whole numbers from 0 to 9, or NaN"
        )
    digits = np.where(missing, ord("?"), track + np.uint8(ord("0")))
    return digits.astype(np.uint8).tobytes().decode()


def _header_of(record: Any) -> str:
    name, description = getattr(record, "id", None), getattr(record, "description", "")
    if not isinstance(name, str) or name == "<unknown id>":
        return ""
    return str(description if first_word(description) == name else name)
