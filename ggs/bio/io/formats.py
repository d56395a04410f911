"""Sequence files as text: opening them, and splitting FASTA, FASTQ and bare lines into records."""

from __future__ import annotations

import io
import itertools
import os
import re
import string
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from ggs.bio.alphabet import TRACK_ADVICE

#: A header that begins a record, or None to go on with the last one; and some of its sequence.
Piece = tuple[str | None, str]

MAX_HEADER = 1 << 20
MAX_READ = 1 << 26  # of one FASTQ line
SPACE = string.whitespace.encode() + b"\x1a"  # which ends a file from DOS
_BLOCK = 1 << 20
_PEEK = 200  # characters that show whether a file is one column
_TITLE_LINES = 20  # that may stand above a first header
_WRAPS = range(50, 101)  # the widths at which tools wrap sequences
_HEADER = re.compile(r">(.*)")
# A spreadsheet's #N/A or #DIV/0! is a missing value, not a comment.
_COMMENT = re.compile(r"[ \t]*(?:;|#(?!N/A|[A-Z/0]+[!?])).*\n?")
_COMMENT_LINE = re.compile(rf"(?<=\n){_COMMENT.pattern}")
_TWO_ON_A_LINE = re.compile(r"\S[ \t]*\S")
_HEADING = re.compile(r"(seq|sequences?)\s*", re.IGNORECASE)
_TABLE_ROW = re.compile(r"\S\S\t+\S|\S\t+\S\S|[A-Za-z][0-9]|[,=]")


class FormatError(ValueError):
    """Input that cannot be read. The reader puts the name of the file in front of the message."""


def label_of(path: str | os.PathLike[str]) -> str:
    """What to call a file in a message."""
    return "standard input" if os.fspath(path) == "-" else os.fspath(path)


def first_word(header: str) -> str:
    """The name in a header line."""
    return (header.split(None, 1) or [""])[0]


@contextmanager
def open_text(path: str | os.PathLike[str]) -> Iterator[TextIO]:
    """Open a file, or standard input for ``-``, compressed or not, as text with ``\\n`` line ends.

    A damaged archive, and a `FormatError` raised in the block, become a ValueError that names
    the file. Bytes that are not UTF-8 become U+FFFD, which is harmless in a header.
    """
    from xopen import xopen

    stdin = os.fspath(path) == "-"
    with open(sys.stdin.fileno() if stdin else path, "rb", closefd=not stdin) as raw:
        try:
            # Through a nameless reader xopen goes by the content, not by a misleading suffix.
            with xopen(
                io.BufferedReader(_Nameless(raw)),
                "rt",
                encoding="utf-8-sig",
                errors="replace",
                threads=0,
            ) as text:
                yield text
        except FormatError as error:
            raise ValueError(f"{label_of(path)}: {error}") from None
        except Exception as error:
            # Each decompressor has an error class of its own.
            theirs = type(error).__name__ in ("error", "IsalError", "LZMAError", "ZstdError")
            if not (theirs or isinstance(error, (EOFError, OSError))):
                raise
            raise ValueError(f"{label_of(path)}: truncated or damaged ({error})") from None


class _Nameless(io.RawIOBase):
    def __init__(self, source: io.BufferedReader) -> None:
        self.readinto = source.readinto  # type: ignore[method-assign]

    def readable(self) -> bool:
        return True


def pieces(text: TextIO) -> Iterator[Piece]:
    """The records of FASTA, FASTQ or one sequence a line, in pieces of bounded size."""
    blank = ""
    while first := text.readline(_BLOCK):
        if "\0" in first or first.startswith("\ufffd"):
            raise FormatError("binary or UTF-16 data; sequence files must be plain or UTF-8 text")
        if first.isspace():
            blank = "\n"
        elif _COMMENT.match(first):
            _rest_of_line(first, text)
        else:
            parser = {">": _fasta, "@": _fastq}.get(first.lstrip()[0])
            yield from parser(first.lstrip(), text) if parser else _bare(blank + first, text)
            return


def _rest_of_line(line: str, text: TextIO, most: int = MAX_HEADER) -> str:
    rest = "" if line.endswith("\n") else text.readline(most)
    if rest and len(line) - line.rfind("\n") - 1 + len(rest) >= most:
        raise FormatError(f"a header, comment or FASTQ line is longer than {most:,} characters")
    return rest


def _blocks(block: str, text: TextIO) -> Iterator[str]:
    """The text without its comment lines, cut anywhere but in a header."""
    # Blocks, not lines: a chromosome has millions of lines, or else is all on one.
    before = "\n"  # or any other character, if the block begins after a line's first letter
    while block:
        last_line = block[block.rfind("\n") + 1 :]
        if any(mark in last_line for mark in ">;#"):
            block += _rest_of_line(block, text)
        yield _COMMENT_LINE.sub("", before + block)[1:] if ";" in block or "#" in block else block
        before = block.rstrip(" \t")[-1:] or before
        block = text.read(_BLOCK)


def _fasta(first: str, text: TextIO) -> Iterator[Piece]:
    for block in _blocks(first, text):
        parts = _HEADER.split(block)
        if parts[0]:
            yield None, parts[0]
        yield from zip(parts[1::2], parts[2::2], strict=True)


def _fastq(first: str, text: TextIO) -> Iterator[Piece]:
    raw = itertools.chain([first], iter(lambda: text.readline(_BLOCK), ""))
    lines = filter(None, ((line + _rest_of_line(line, text, MAX_READ)).strip() for line in raw))
    for header in lines:
        if header[0] in ";#":
            continue
        if header[0] != "@":
            raise FormatError(f"a FASTQ record should begin with '@', not {header[:30]!r}")
        yield header[1:], ""
        unmatched = 0
        for line in lines:
            if line[0] == "+":
                break
            unmatched += len(line)
            yield None, line
        else:
            unmatched = -1
        # Qualities may be wrapped and may begin with '@', so only their length ends them.
        while unmatched > 0 and (line := next(lines, "")):
            unmatched -= len(line)
        if unmatched:
            raise FormatError(
                f"FASTQ record {header[:40]!r} is cut short, or its qualities and its sequence "
                "differ in length"
            )


def _bare(first: str, text: TextIO) -> Iterator[Piece]:
    """Text without headers: a column of single characters is one record, and else each line is."""
    head = first + text.read(_PEEK)
    head += text.readline(_BLOCK)
    if _TWO_ON_A_LINE.search(_COMMENT_LINE.sub("", head)):
        rest = iter(lambda: text.readline(_BLOCK), "")
        yield from _lines(itertools.chain(io.StringIO(head.lstrip("\n")), rest), text)
        return
    yield "", "\n"
    for block in _blocks(head, text):
        if long := _TWO_ON_A_LINE.search(block):
            value = block[long.start() :].partition("\n")[0][:40]
            raise FormatError(f"{value!r} is in a column of single characters; {TRACK_ADVICE}")
        yield None, block


def _lines(lines: Iterator[str], text: TextIO) -> Iterator[Piece]:
    fresh, letters, first = True, 0, next(lines)
    lengths: Counter[int] = Counter()  # of the records before the last
    for line in lines if _HEADING.fullmatch(first) else itertools.chain([first], lines):
        if fresh and (line.isspace() or line.startswith("//") or _COMMENT.match(line)):
            _rest_of_line(line, text)
            continue
        if ">" in line:
            raise _not_sequences(first, line)
        words = line.split()
        if not line.strip().isalpha() and (_TABLE_ROW.search(line) or _is_row(words)):
            raise _not_sequences(line, "".join(itertools.islice(lines, _TITLE_LINES)))
        # Lines that are numbered by position, as in GenBank, are one sequence.
        numbered = len(words) > 1 and words[0] == str(letters + 1) and words[1].isalpha()
        goes_on = not fresh or (letters > 0 and numbered)
        if letters and not goes_on:
            lengths[letters] += 1
        letters = letters * goes_on + sum(map(len, words[numbered:]))
        yield (None if goes_on else ""), line
        fresh = line.endswith("\n")
    width = max(lengths, default=0)
    if len(lengths) == 1 and lengths[width] > 2 and width in _WRAPS and letters < width:
        raise FormatError(
            f"this looks like one sequence wrapped at {width} letters. Put a header such as "
            "'>name' above it, or above each line if they are separate sequences"
        )


def _is_row(words: list[str]) -> bool:
    """Whether words are columns, such as a name and a sequence, and not blocks of one sequence."""
    sizes = [len(word) for word in words if not word.isdigit()] or [*map(len, words)]
    return len(sizes) > 1 and sizes[0] < sizes[1]


def _not_sequences(line: str, following: str) -> FormatError:
    shown = repr(line[:40].strip())
    if ">" in following:
        return FormatError(
            f"there is text before the first '>' header: {shown}; remove it, or begin it with '#'"
        )
    return FormatError(
        f"not FASTA, FASTQ or one sequence a line: {shown} looks like a table or an annotation "
        f"(for BED peaks, `ggs motifs` takes --genome; {TRACK_ADVICE})"
    )
