"""How a model reaches another process, and what that process does with it."""

from __future__ import annotations

import contextlib
import dis
import functools
import importlib
import io
import os
import pickle
import signal
import site
import sys
import sysconfig
import threading
import time
import types
import uuid
from collections.abc import Iterator
from typing import Any, NamedTuple

_MODELS_KEPT = 4  # a worker: runs that share it take turns


class Parcel(NamedTuple):
    """Pickled data that each worker needs once."""

    token: str
    content: bytes

    @classmethod
    def of(cls, content: bytes) -> Parcel:
        return cls(uuid.uuid4().hex, content)


def pickled(value: Any) -> bytes:
    """A value, be it a lambda or a closure, as bytes."""
    import cloudpickle

    result: bytes = cloudpickle.dumps(value)
    return result


@functools.cache
def _installed() -> tuple[str, ...]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return tuple(folder + os.sep for folder in folders)


def own_file(name: str) -> str | None:
    """The source of a module that the user wrote and workers import: not a script or a library."""
    path = getattr(sys.modules.get(name), "__dict__", {}).get("__file__") or ""
    foreign = name.partition(".")[0] in ("ggs", "__main__", "__mp_main__")
    return path if path.endswith(".py") and not (foreign or path.startswith(_installed())) else None


def _names_in(code: types.CodeType) -> Iterator[tuple[str, bool]]:
    """The globals and attributes that code names, and whether it assigns each as a global."""
    for step in dis.get_instructions(code):
        if step.opcode in dis.hasname:
            yield step.argval, step.opname == "STORE_GLOBAL"
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _names_in(inner)


class _Reach:
    """Pickles values, and notes the user's modules and the names that their code can reach."""

    def __init__(self) -> None:
        self.modules: set[str] = set()
        self.names: set[str] = set()
        self.assigned: set[tuple[str, str]] = set()

    def _note(self, value: Any, imported: bool = False) -> None:
        if isinstance(value, types.ModuleType):
            self.modules.add(value.__name__)
        elif isinstance(value, types.FunctionType):
            home = value.__globals__.get("__name__", "")
            if home == "__main__" or own_file(home):
                uses = set(_names_in(value.__code__))
                names = {name for name, _ in uses}
                self.assigned |= {(home, name) for name, assigns in uses if assigns}
                self.names |= names
                self.modules |= names & sys.modules.keys()
                # A lambda or a closure takes its globals along, and needs no import of its module.
                if imported or "<" not in value.__qualname__:
                    self.modules.add(home)
            self._note(getattr(value, "__wrapped__", None), imported)
        elif isinstance(value, type):
            for base in filter(lambda base: own_file(base.__module__), value.__mro__):
                for member in vars(base).values():
                    if not isinstance(member, type):
                        method = getattr(member, "fget", getattr(member, "__func__", member))
                        self._note(method, imported=True)

    def dump(self, value: Any) -> bytes:
        import cloudpickle

        note, file = self._note, io.BytesIO()

        class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
            def reducer_override(self, value: Any) -> Any:
                note(value)
                return super().reducer_override(value)

        Pickler(file).dump(value)
        return file.getvalue()


def pack(model: Any) -> Parcel:
    """A model, with the globals that it reads in the user's own modules.

    A worker imports those modules afresh, and so lacks whatever the script has put in them.
    """
    reach = _Reach()
    try:
        content = reach.dump(model)
    except Exception as error:
        error.add_note("Other processes need a model that can be pickled; or run with workers=1.")
        raise
    found: dict[tuple[str, str], bytes | None] = {}
    while new := [
        (module, name)
        for module in filter(own_file, sorted(reach.modules))
        for name in sorted(reach.names & vars(sys.modules[module]).keys())
        if (module, name) not in found and not name.startswith("__")
    ]:
        for module, name in new:
            found[module, name] = None
            with contextlib.suppress(Exception):  # a lock or a C library: the worker has its own
                found[module, name] = reach.dump(vars(sys.modules[module])[name])
    # What the model assigns itself, such as a flag that a library is set up, is each process's own.
    given = {key: value for key, value in found.items() if value and key not in reach.assigned}
    return Parcel.of(pickle.dumps((process_name(), content, given)))


@functools.cache
def _name_of(pid: int) -> str:
    return uuid.uuid4().hex


def process_name() -> str:
    """What tells this process from all others, on any machine."""
    return _name_of(os.getpid())


# All below runs in the workers.


class _Loaded:
    """A model in a worker."""

    def __init__(self, content: bytes) -> None:
        sender, model, found = pickle.loads(content)
        self.globals: list[tuple[types.ModuleType, str, Any]] = []
        for (module, name), value in found.items() if sender != process_name() else ():
            with contextlib.suppress(Exception):  # if it mattered, the probe will show it
                self.globals.append((importlib.import_module(module), name, pickle.loads(value)))
        try:
            self.model = pickle.loads(model)
        except Exception as error:
            error.add_note("A worker could not load the model: it needs the modules that you have.")
            raise
        self.probed = ""


_loaded: dict[str, _Loaded] = {}  # by token, the latest in use last
_loading = threading.Lock()


def _activate(token: str, content: bytes | None) -> _Loaded | None:
    if token != next(reversed(_loaded), None):
        if token not in _loaded and content is None:
            return None
        _loaded[token] = _loaded.pop(token) if token in _loaded else _Loaded(content or b"")
        for module, name, value in _loaded[token].globals:
            setattr(module, name, value)
        for old in list(_loaded)[:-_MODELS_KEPT]:
            del _loaded[old]
    return _loaded[token]


def _call(model: Any, content: bytes) -> Any:
    function, arguments = pickle.loads(content)
    return function(model, *arguments)


def work(
    call: bytes, token: str, model: bytes | None, probe_token: str, probe: bytes | None
) -> tuple[str, int, bytes | None]:
    """Make a call, after the probe if that is new here.

    Returns this process and thread, and the pickled result, or None to ask for the parcels.
    """
    with _loading:
        loaded = _activate(token, model)
        if loaded and probe is not None and loaded.probed != probe_token:
            _call(loaded.model, probe)
            loaded.probed = probe_token
        ready = loaded if loaded and loaded.probed == probe_token else None
    result = None if ready is None else pickled(_call(ready.model, call))
    return process_name(), threading.get_ident(), result


def serve(parent: int) -> None:
    """Make a worker process leave Ctrl-C to its parent, and end if the parent is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
