"""UCSC's 2bit format. Every count and offset in a file is checked before it is used."""

from __future__ import annotations

import os
import struct
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

SIGNATURE = bytes.fromhex("4327411a")
# The four letters of each byte, as one number.
_LETTERS = np.frombuffer(b"TCAG", np.uint8)[np.arange(256)[:, None] >> [6, 4, 2, 0] & 3]
_WORDS = np.ascontiguousarray(_LETTERS).view(np.uint32).ravel()

Runs = NDArray[np.int64]  # (2, run): the starts and the ends, in order


class _Record(NamedTuple):
    unknown: Runs
    masked: Runs
    bases: int  # their offset in the file


class TwoBit:
    """An open 2bit file, with the ``lengths`` of its records by name."""

    def __init__(self, file: BinaryIO, keep_case: bool) -> None:
        self._file, self._keep_case = file, keep_case
        self._size = os.fstat(file.fileno()).st_size
        _, version, count, _ = struct.unpack("<4I", self._read(16))
        self._check(version in (0, 1) and count > 0)  # version 1 has offsets of 64 bits
        self._offsets: dict[str, int] = {}
        for _ in range(count):
            name = self._read(self._number(1)).decode(errors="replace")
            self._check(bool(name) and name not in self._offsets)
            self._offsets[name] = self._number(4 + 4 * version)
        self.lengths: dict[str, int] = {}
        end = file.tell()
        for name, offset in sorted(self._offsets.items(), key=lambda pair: pair[1]):
            self._check(end <= offset <= self._size)
            file.seek(offset)
            length = self.lengths[name] = self._number()
            for _ in range(2):  # the tables of N and of lower case
                file.seek(8 * self._number(), os.SEEK_CUR)
            end = file.tell() + 4 + (length + 3) // 4
        self._check(end <= self._size)
        self._last: tuple[str, _Record] | None = None

    def sequence(self, name: str, start: int, end: int) -> str:
        """The letters from ``start`` to ``end``, which must lie within the record."""
        record = self._record(name)
        self._file.seek(record.bases + start // 4)
        packed = np.frombuffer(self._read((end + 3) // 4 - start // 4), np.uint8)
        letters = _WORDS.take(packed).view(np.uint8)[start % 4 :][: end - start]
        for run in _within(record.unknown, start, end):
            letters[run] = ord("N")
        for run in _within(record.masked, start, end) if self._keep_case else ():
            letters[run] |= ord("a") - ord("A")
        return letters.tobytes().decode()

    def _record(self, name: str) -> _Record:
        """A record's tables. Only the last one's are kept, as callers go in order."""
        if self._last is None or self._last[0] != name:
            self._file.seek(self._offsets[name] + 4)
            unknown, masked = self._runs(self.lengths[name]), self._runs(self.lengths[name])
            self._last = name, _Record(unknown, masked, self._file.tell() + 4)
        return self._last[1]

    def _runs(self, length: int) -> Runs:
        starts_and_sizes = np.frombuffer(self._read(8 * self._number()), "<u4").reshape(2, -1)
        runs = starts_and_sizes.cumsum(axis=0, dtype=np.int64)
        self._check(bool((runs[1] <= np.append(runs[0, 1:], length)).all()))
        return runs

    def _number(self, size: int = 4) -> int:
        return int.from_bytes(self._read(size), "little")

    def _read(self, size: int) -> bytes:
        self._check(self._file.tell() + size <= self._size)
        return self._file.read(size)

    def _check(self, sound: bool) -> None:
        if not sound:
            raise ValueError(f"{self._file.name}: a truncated or damaged 2bit file")


def _within(runs: Runs, start: int, end: int) -> list[slice]:
    """The runs' parts between two positions, counted from the first."""
    met = runs[:, runs[1].searchsorted(start, "right") : runs[0].searchsorted(end)]
    return [slice(max(a - start, 0), b - start) for a, b in zip(*met.tolist(), strict=True)]
