"""Writing files whole or not at all."""

from __future__ import annotations

import errno
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path to write, which takes the place of ``path`` if the block succeeds.

    A place that cannot be written is refused on entry. The temporary name ends as ``path`` does.
    """
    if Path(path).exists() and not Path(path).is_file() and not Path(path).is_dir():
        # A pipe or a device such as /dev/null must be written to, not replaced.
        with tempfile.TemporaryDirectory() as folder:
            temporary = Path(folder, Path(path).name)
            yield temporary
            with temporary.open("rb") as source, Path(path).open("wb") as sink:
                shutil.copyfileobj(source, sink)
        return
    final = Path(os.path.realpath(path))
    temporary = final.with_name(f".{uuid.uuid4().hex[:8]}.{final.name[-50:]}")
    try:
        if final.is_dir():
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        if final.exists() and not os.access(final, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        temporary.touch()
        temporary.unlink()
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    try:
        yield temporary
        if final.exists():
            shutil.copymode(final, temporary)
        temporary.replace(final)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def replacing_all(*paths: str | os.PathLike[str]) -> Iterator[list[Path]]:
    """`replacing` for a set of files: none is touched unless the block writes them all.

    Enter it before the long work, so that a place that cannot be written is refused at once.
    Missing folders are made, and removed again on failure.
    """
    finals = [Path(os.path.realpath(path)) for path in paths]
    for path, final in zip(paths, finals, strict=True):
        if finals.count(final) > 1:
            raise ValueError(f"{os.fspath(path)} is named for two outputs")
    missing = {folder for path in paths for folder in Path(path).parents if not folder.exists()}
    try:
        for path in paths:
            if Path(path).parent.is_file():
                raise OSError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), str(Path(path).parent))
            Path(path).parent.mkdir(parents=True, exist_ok=True)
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
