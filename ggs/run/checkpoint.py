"""Records in an SQLite file. docs/long-runs.md describes the format."""

from __future__ import annotations

import itertools
import pathlib
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ggs._arrays import Vector
from ggs._files import replacing
from ggs._records import as_plain
from ggs.errors import CheckpointError
from ggs.results.source import Verdicts
from ggs.results.trace import Header, Trace
from ggs.run import codec, database, migration
from ggs.run.options import RunOptions
from ggs.run.record import Chain, Journal, Path, Record

FORMAT_VERSION = 2
_APPLICATION_ID = 0x67677300  # "ggs\0"
_PIECE = 2**28  # bytes a row; SQLite refuses a gigabyte
_RUN, _STATE = -1, -1  # the chain number of a run's own item, and the position of a chain's
_JOURNAL = -2  # the chain number of a journal's items

_SCHEMA = """CREATE TABLE items (
    run TEXT, chain INTEGER, position INTEGER, piece INTEGER,
    tree TEXT, data BLOB, crc INTEGER,
    PRIMARY KEY (run, chain, position, piece))"""


def _widths(entry: tuple[Vector, Vector]) -> list[int]:
    return [part.shape[1] for part in entry]


class _Held(NamedTuple):
    """What the file has of a run. Each mark counts entries in memory, and the items they fill."""

    windows: int
    chains: list[tuple[int, int]]
    journal: Journal
    mark: tuple[int, int]


class Checkpoint:
    """An open checkpoint file.

    Parameters
    ----------
    create
        Whether to open it for writing, and make it if it is missing.
    shown
        Its name in errors, if ``path`` is a copy.
    """

    def __init__(self, path: Path, create: bool = True, shown: Path | None = None) -> None:
        self._path = shown or path
        self._stored: dict[str, _Held] = {}
        with _explaining("open", self._path):
            self._db = database.connect(pathlib.Path(path), write=create or shown is not None)
        try:
            self._check_format(create)
        except BaseException:
            self.close()
            raise

    def _check_format(self, create: bool) -> None:
        with self._transaction("open", create):
            if create and not self._pragma("schema_version"):
                self._db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                self._db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
                self._db.execute(_SCHEMA)
            if self._pragma("application_id") != _APPLICATION_ID:
                raise CheckpointError(f"{self._path} is not a ggs checkpoint")
            self._version = version = self._pragma("user_version")
            if version > FORMAT_VERSION:
                raise CheckpointError(f"{self._path} has format {version}, which needs a newer ggs")
            self._data_version = self._pragma("data_version")

    def close(self) -> None:
        self._db.close()

    def _pragma(self, name: str) -> Any:
        return self._db.execute(f"PRAGMA {name}").fetchone()[0]

    @contextmanager
    def _transaction(self, action: str, write: bool = False) -> Iterator[None]:
        with _explaining(action, self._path), database.transaction(self._db, write):
            yield

    def _put(self, key: tuple[str, int, int], value: Any) -> None:
        text, data = codec.encode(value)
        crc = zlib.crc32(data, zlib.crc32(text.encode()))
        self._db.execute("DELETE FROM items WHERE (run, chain, position) = (?, ?, ?)", key)
        for piece, start in enumerate(range(0, len(data) or 1, _PIECE)):
            row = (*key, piece, "" if piece else text, data[start : start + _PIECE], crc)
            self._db.execute("INSERT INTO items VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def _get(self, key: tuple[str, int, int]) -> Any:
        rows = self._db.execute(
            "SELECT CAST(tree AS BLOB), CAST(data AS BLOB), crc FROM items"
            " WHERE (run, chain, position) = (?, ?, ?) ORDER BY piece",
            key,
        ).fetchall()
        text, data = (b"".join(row[part] or b"" for row in rows) for part in (0, 1))
        if not rows or zlib.crc32(data, zlib.crc32(text)) != rows[0][2]:
            raise CheckpointError(f"the checkpoint {self._path} is damaged: a checksum fails")
        return codec.decode(text.decode(), data)

    def names(self) -> list[str]:
        """The runs in the file."""
        with self._transaction("read"):
            return self._names()

    def _names(self) -> list[str]:
        return [name for (name,) in self._db.execute("SELECT DISTINCT run FROM items")]

    def read(self, name: str) -> Record | None:
        """The run of that name, if the file has one."""
        with self._transaction("read"):
            return self._read(name)

    def _read(self, name: str) -> Record | None:
        if not self._db.execute("SELECT 1 FROM items WHERE run = ?", (name,)).fetchone():
            return None
        run = self._get((name, _RUN, 0))
        chains = []
        for index in range(run.pop("chains")):
            saved = self._get((name, index, _STATE))
            blocks = [self._get((name, index, block)) for block in range(saved["blocks"])]
            chains.append(
                Chain(saved["state"], saved["generator"], saved["draws"], blocks, len(blocks))
            )
        journal = [self._get((name, _JOURNAL, item)) for item in range(run.pop("journal", 0))]
        header = Header(**run.pop("header"))
        record = Record(name, header=header, chains=chains, journal=journal, **run)
        if self._version < FORMAT_VERSION:
            return migration.upgrade(record)
        marks = [(chain.length, chain.length) for chain in chains]
        self._stored[name] = _Held(record.windows, marks, journal, (len(journal), len(journal)))
        return record

    def lacks_journal(self, record: Record) -> bool:
        """Whether a record's journal has entries that the file has not."""
        return len(record.journal) > self._journal_mark(record)[0]

    def _journal_mark(self, record: Record) -> tuple[int, int]:
        held = self._stored.get(record.name)
        same = held and held.journal is record.journal and held.windows == record.windows
        return held.mark if held and same else (0, 0)

    def _write_journal(self, record: Record) -> tuple[int, int]:
        done, items = self._journal_mark(record)
        self._db.execute(
            "DELETE FROM items WHERE (run, chain) = (?, ?) AND position >= ?",
            (record.name, _JOURNAL, items),
        )
        # Entries join into one item while their points and their values keep their widths.
        for _, group in itertools.groupby(record.journal[done:], _widths):
            joined = tuple(map(np.concatenate, zip(*group, strict=True)))
            self._put((record.name, _JOURNAL, items), joined)
            items += 1
        return len(record.journal), items

    def write(self, records: Iterable[Record]) -> None:
        """Add what is new in the records, in one transaction."""
        with self._transaction("write", write=True):
            if self._pragma("data_version") != self._data_version:
                raise CheckpointError(f"another run is writing the checkpoint {self._path}")
            if self._version < FORMAT_VERSION:
                for old in filter(None, map(self._read, self._names())):
                    self._write(old)
                self._db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            stored = {record.name: self._write(record) for record in records}
        self._stored |= stored
        self._version = FORMAT_VERSION

    def _write(self, record: Record) -> _Held:
        name = record.name
        if (held := self._stored.get(name)) and held.windows == record.windows:
            marks = held.chains
        else:
            self._db.execute("DELETE FROM items WHERE run = ?", (name,))
            marks = [(0, 0)] * len(record.chains)
        mark = self._write_journal(record)
        run = {key: getattr(record, key) for key in ("identity", "windows", "target", "goal")}
        run |= {"tuning": as_plain(record.tuning), "header": asdict(record.header)}
        self._put((name, _RUN, 0), {**run, "chains": len(marks), "journal": mark[1]})
        new_marks = []
        for index, (chain, (done, items)) in enumerate(zip(record.chains, marks, strict=True)):
            if chain.length > done:
                new = chain._replace(blocks=chain.blocks[done:], length=chain.length - done)
                self._put((name, index, items), new.joined())
                items += 1
            saved = {
                "state": as_plain(chain.state),
                "generator": chain.generator,
                "draws": chain.draws,
            }
            self._put((name, index, _STATE), {**saved, "blocks": items})
            new_marks.append((chain.length, items))
        return _Held(record.windows, new_marks, record.journal, mark)


@contextmanager
def _explaining(action: str, path: Path) -> Iterator[None]:
    try:
        yield
    except CheckpointError:
        raise
    except (sqlite3.Error, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise CheckpointError(f"cannot {action} the checkpoint {path}: {cause}") from error


@dataclass
class Stored:
    """The source of a trace that has no model."""

    record: Record

    def extend(self, options: RunOptions) -> Trace:
        raise ValueError(
            "a loaded trace has no density; to continue it, repeat the call that made it with "
            "checkpoint= naming the file, and more draws= or a higher ess="
        )

    def kernel(self) -> NoReturn:
        raise ValueError(
            "a loaded trace has no density; repeat the call that made it, with checkpoint= naming "
            "the file"
        )

    def judge(self, trace: Trace) -> Verdicts:
        header = self.record.header
        return header.verdicts or {"mixing": list(trace.unmixed(header.ess))}

    def save(self, path: Path, trace: Trace) -> None:
        header = replace(self.record.header, verdicts=trace.verdicts)
        with replacing(path) as temporary:
            with closing(Checkpoint(temporary, shown=path)) as file:
                file.write([replace(self.record, header=header)])
            # SQLite would play the journal of a killed save into the new file.
            database.journal_of(pathlib.Path(path)).unlink(missing_ok=True)


def read(path: Path, name: str | None) -> Record:
    """The named run of a file, or its only one. The file is never written to."""

    def read_from(source: Path, shown: Path | None) -> Record:
        with closing(Checkpoint(source, create=False, shown=shown)) as file:
            names = file.names()
            record = file.read(names[0] if name is None and len(names) == 1 else name or "")
        if record is None:
            raise CheckpointError(f"{path} holds the runs {names}; choose one with name=")
        return record

    original = pathlib.Path(path)
    if database.has_locks(original, create=False):
        try:
            return read_from(original, None)
        except CheckpointError as error:
            if getattr(error.__cause__, "sqlite_errorname", "") != "SQLITE_READONLY_ROLLBACK":
                raise
    with _explaining("read", path), database.snapshot(original) as copy:
        return read_from(copy, path)
