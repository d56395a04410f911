"""Gradient-free MCMC for densities, graphs and spaces of varying dimension."""

import importlib as _importlib
import re as _re
from pathlib import Path as _Path

try:
    from ggs._core import Target as _Target  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError(
        f"the ggs in {__path__[0]} is a source tree that has not been built: run `make build` "
        "there, or leave that folder to use an installed ggs"
    ) from error

# The stub lists the public names, as in Scientific Python's SPEC 1. Each is imported on first use,
# so that a script or a command loads only the sampler that it runs.
_stub = _Path(__file__).with_suffix(".pyi").read_text()
_homes = {name: home for home, name in _re.findall(r"^from (\S+) import (\w+)", _stub, _re.M)}
__all__ = sorted(_homes)


def __dir__():
    return __all__


def __getattr__(name):
    if name not in _homes:
        raise AttributeError(f"module 'ggs' has no attribute {name!r}")
    if _homes[name] == __name__:
        return _importlib.import_module(f"ggs.{name}")
    globals()[name] = value = getattr(_importlib.import_module(_homes[name]), name)
    return value
