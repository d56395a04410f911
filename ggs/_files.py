"""Writing files whole or not at all, and never over a command's input."""

from __future__ import annotations

import errno
import os
import shutil
import stat
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

AnyPath = str | os.PathLike[str]

_MAX_LINKS = 40  # that Linux follows
_inputs: ContextVar[set[object]] = ContextVar("inputs")


@contextmanager
def protecting_inputs() -> Iterator[None]:
    """The span of one command, within which `replacing_all` refuses what `protect` was given."""
    token = _inputs.set(set())
    try:
        yield
    finally:
        _inputs.reset(token)


def protect(path: AnyPath) -> None:
    """Keep the running command from writing to a file, or for ``-`` to the one on its stdin."""
    identity = _identity(0 if os.fspath(path) == "-" else path)
    if identity is not None:
        if identity == _identity(1):
            raise ValueError(f"{os.fspath(path)} is an input, and standard output goes to it too")
        _inputs.get(set()).add(identity)


def _identity(file: AnyPath | int) -> object:
    """What is equal for all names of a regular or future file. None for a pipe or a device."""
    if not isinstance(file, int) and not Path(file).exists():
        file = os.path.realpath(file)  # new/../in.fa is in.fa, once that folder is made
    try:
        status = os.stat(file)  # noqa: PTH116
    except OSError:
        return None if isinstance(file, int) else file
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def descriptor_of(path: AnyPath) -> int | None:
    """The open descriptor that a name such as /dev/stdout or /dev/fd/3 stands for."""
    link = Path(path)
    for _ in range(_MAX_LINKS):
        if link.name.isdecimal() and os.path.realpath(link.parent) == os.path.realpath("/dev/fd"):
            return int(link.name)
        if not link.is_symlink():
            break
        link = link.parent / link.readlink()
    return None


def _stream(path: AnyPath) -> AnyPath | int | None:
    """What to open, if a path is to be written to and not replaced: a log, a pipe or a device."""
    if (descriptor := descriptor_of(path)) is not None:
        return descriptor
    if (identity := _identity(path)) is None:
        return None if Path(path).is_dir() else path
    return next((log for log in (1, 2) if _identity(log) == identity), None)


def _refusal(code: int, path: AnyPath) -> OSError:
    return OSError(code, os.strerror(code), os.fspath(path))


@contextmanager
def replacing(path: AnyPath) -> Iterator[Path]:
    """A temporary path to write, which takes the place of ``path`` if the block succeeds.

    A place that cannot be written is refused on entry. The temporary name ends as ``path`` does.
    """
    if (stream := _stream(path)) is not None:
        if not os.access(path, os.F_OK):  # a closed descriptor, whose number may be reused
            raise _refusal(errno.EBADF, path)
        with tempfile.TemporaryDirectory() as folder:
            temporary = Path(folder, Path(path).name)
            yield temporary
            sys.stdout.flush()
            named = not isinstance(stream, int)
            with temporary.open("rb") as source, open(stream, "wb", closefd=named) as sink:
                shutil.copyfileobj(source, sink)
        return
    final = Path(os.path.realpath(path))
    if final.is_dir():
        raise _refusal(errno.EISDIR, path)
    if final.exists() and not os.access(final, os.W_OK):
        raise _refusal(errno.EACCES, path)
    temporary = final.with_name(f".{uuid.uuid4().hex[:8]}.{final.name[-50:]}")
    try:
        try:
            temporary.touch()
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        temporary.unlink()
        yield temporary
        if final.exists():
            shutil.copymode(final, temporary)
        temporary.replace(final)
    finally:
        with suppress(OSError):
            temporary.unlink()


@contextmanager
def replacing_all(*paths: AnyPath) -> Iterator[list[Path]]:
    """`replacing` for a set of files: none is touched unless the block writes them all.

    Enter it before the long work, so that a place that cannot be written, or is an input, is
    refused at once. Missing folders are made, and removed again on failure.
    """
    identities = [_identity(path) for path in paths]
    for path, identity in zip(paths, identities, strict=True):
        if identity in _inputs.get(set()):
            raise ValueError(f"{os.fspath(path)} is an input, and cannot also be an output")
        if identity is not None and identities.count(identity) > 1:
            raise ValueError(f"{os.fspath(path)} is named for two outputs")
    missing = {folder for path in paths for folder in Path(path).parents if not folder.exists()}
    try:
        for folder in (Path(path).parent for path in paths):
            if folder.exists() and not folder.is_dir():
                raise _refusal(errno.ENOTDIR, folder)
            folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            temporaries = [stack.enter_context(replacing(path)) for path in paths]
            yield temporaries
            for path, temporary in zip(paths, temporaries, strict=True):
                if not temporary.exists():
                    raise FileNotFoundError(errno.ENOENT, "Not written", os.fspath(path))
    except BaseException:
        for folder in sorted(missing, reverse=True):
            with suppress(OSError):
                folder.rmdir()
        raise
