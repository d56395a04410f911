"""Opening SQLite files safely, also where the file system has no locks."""

from __future__ import annotations

import errno
import fcntl
import os
import shutil
import sqlite3
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# SQLite waits for a lock where Ctrl-C cannot reach it, so it waits briefly and is asked again.
_WAIT_SECONDS, _PATIENCE_SECONDS = 0.2, 120
_COUNTER = slice(24, 28)  # of changes, in SQLite's header
# Closing any descriptor of a file drops all of this process's locks on it.
_in_use = threading.RLock()


def journal_of(path: Path) -> Path:
    """Where SQLite keeps what would undo an unfinished transaction."""
    return Path(f"{os.path.realpath(path)}-journal")


def has_locks(path: Path, create: bool) -> bool:
    """Whether POSIX locks work on the file: Lustre and NFS are often mounted without."""
    with _in_use:
        descriptor = os.open(path, os.O_RDONLY | (os.O_CREAT if create else 0), 0o666)
        try:
            fcntl.lockf(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB, 1)
        except OSError as error:
            return error.errno in (errno.EAGAIN, errno.EACCES)
        finally:
            os.close(descriptor)
    return True


def connect(path: Path, write: bool) -> sqlite3.Connection:
    """A connection that begins no transaction by itself."""
    query = f"mode={'rw' if write else 'ro'}&nolock={int(not has_locks(path, write))}"
    uri = f"{path.absolute().as_uri()}?{query}"
    return sqlite3.connect(uri, uri=True, timeout=_WAIT_SECONDS, isolation_level=None)


@contextmanager
def transaction(database: sqlite3.Connection, write: bool) -> Iterator[None]:
    """A transaction that has its lock from the start."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    with _in_use, database:
        while True:
            try:
                database.execute("BEGIN EXCLUSIVE" if write else "BEGIN")
                database.execute("PRAGMA schema_version")
                break
            except sqlite3.OperationalError as error:
                database.rollback()
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
        yield


def _version(path: Path) -> tuple[int, bytes, bool]:
    with path.open("rb") as file:
        counter = file.read(_COUNTER.stop)[_COUNTER]
    return path.stat().st_mtime_ns, counter, journal_of(path).exists()


@contextmanager
def snapshot(path: Path) -> Iterator[Path]:
    """A copy of a file and its journal as they were at one moment.

    Without locks, a reader cannot tell a save under way from one that was killed. Undoing it in
    a copy is right for both, and leaves the writer alone.
    """
    deadline = time.monotonic() + _PATIENCE_SECONDS
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "copy")
        while True:
            with _in_use:
                before = _version(path)
                shutil.copyfile(path, copy)
                journal_of(copy).unlink(missing_ok=True)
                with suppress(FileNotFoundError):
                    shutil.copyfile(journal_of(path), journal_of(copy))
                if _version(path) == before:
                    break
            if time.monotonic() > deadline:
                raise sqlite3.OperationalError("it changes faster than it can be copied")
        yield copy
