"""Records in an SQLite file. docs/long-runs.md describes the format."""

from __future__ import annotations

import pathlib
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any, NoReturn

from ggs._files import replacing
from ggs._records import as_plain
from ggs.errors import CheckpointError
from ggs.results.source import Verdicts
from ggs.results.trace import Header, Trace
from ggs.run import codec, migration
from ggs.run.options import RunOptions
from ggs.run.record import Chain, Path, Record

FORMAT_VERSION = 2
_APPLICATION_ID = 0x67677300  # "ggs\0"
_PIECE = 2**28  # bytes a row; SQLite refuses a gigabyte
_RUN, _STATE = -1, -1  # the chain number of a run's own item, and the position of a chain's

_SCHEMA = """CREATE TABLE items (
    run TEXT, chain INTEGER, position INTEGER, piece INTEGER,
    tree TEXT, data BLOB, crc INTEGER,
    PRIMARY KEY (run, chain, position, piece))"""


class Checkpoint:
    """An open checkpoint file."""

    def __init__(self, path: Path, create: bool = True) -> None:
        self._path = path
        # For each run: its phase in the file, and each chain's blocks and items there.
        self._stored: dict[str, tuple[int, list[tuple[int, int]]]] = {}
        uri = f"{pathlib.Path(path).absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
        with self._explaining("open"):
            self._db = sqlite3.connect(uri, uri=True, timeout=120, isolation_level=None)
        try:
            self._check_format(create)
        except BaseException:
            self.close()
            raise

    def _check_format(self, create: bool) -> None:
        with self._transaction("open", "IMMEDIATE" if create else "DEFERRED"):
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
    def _explaining(self, action: str) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise CheckpointError(
                f"cannot {action} the checkpoint {self._path}: {error}"
            ) from error

    @contextmanager
    def _transaction(self, action: str, mode: str = "DEFERRED") -> Iterator[None]:
        with self._explaining(action), self._db:
            self._db.execute(f"BEGIN {mode}")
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
        with self._explaining("read"):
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
        record = Record(name, header=Header(**run.pop("header")), chains=chains, **run)
        if self._version < FORMAT_VERSION:
            return migration.upgrade(record)
        self._stored[name] = (_phase(record), [(chain.length, chain.length) for chain in chains])
        return record

    def write(self, records: Iterable[Record]) -> None:
        """Add what is new in the records, in one transaction."""
        with self._transaction("write", "IMMEDIATE"):
            if self._pragma("data_version") != self._data_version:
                raise CheckpointError(f"another run is writing the checkpoint {self._path}")
            if self._version < FORMAT_VERSION:
                for old in filter(None, map(self._read, self.names())):
                    self._write(old)
                self._db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            stored = {record.name: self._write(record) for record in records}
        self._stored |= stored
        self._version = FORMAT_VERSION

    def _write(self, record: Record) -> tuple[int, list[tuple[int, int]]]:
        name = record.name
        phase, marks = self._stored.get(name, (None, []))
        if phase != _phase(record):
            self._db.execute("DELETE FROM items WHERE run = ?", (name,))
            marks = [(0, 0)] * len(record.chains)
        run = {key: getattr(record, key) for key in ("identity", "windows", "target", "goal")}
        run["tuning"] = as_plain(record.tuning)
        self._put((name, _RUN, 0), {**run, "header": asdict(record.header), "chains": len(marks)})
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
        return _phase(record), new_marks


def _phase(record: Record) -> int:
    return record.windows


@dataclass
class Stored:
    """The source of a trace that has no model."""

    record: Record

    def extend(self, options: RunOptions) -> Trace:
        raise ValueError(
            "a loaded trace has no density; to continue it, repeat the call that made it with "
            "checkpoint= naming the file, and more draws= or a higher ess="
        )

    def reopened(self, trace: Trace) -> NoReturn:
        raise ValueError(
            "a loaded trace has no density; repeat the call that made it, with checkpoint= naming "
            "the file"
        )

    def judge(self, trace: Trace) -> Verdicts:
        header = self.record.header
        return header.verdicts or {"mixing": list(trace.unmixed(header.ess))}

    def save(self, path: Path, verdicts: Verdicts) -> None:
        header = replace(self.record.header, verdicts=verdicts)
        with replacing(path) as temporary, closing(Checkpoint(temporary)) as file:
            file.write([replace(self.record, header=header)])


def load(path: Path, name: str | None = None) -> Trace:
    """Read a saved trace, or the draws so far in a checkpoint, even while its run goes on.

    Parameters
    ----------
    path
        A file written by `Trace.save` or ``checkpoint=``.
    name
        Which run, in a file that holds several.
    """
    pathlib.Path(path).stat()  # a missing file gets the usual error
    with closing(Checkpoint(path, create=False)) as file:
        names = file.names()
        record = file.read(names[0] if name is None and len(names) == 1 else name or "")
    if record is None:
        raise CheckpointError(f"{path} holds the runs {names}; choose one with name=")
    return record.trace(Stored(record))
