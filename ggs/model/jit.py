"""C entry points for numba densities, through which an exception is not lost."""

from __future__ import annotations

import functools
import threading
import types
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ggs._arrays import Vector

_compiling = threading.Lock()  # threads that start together would each compile the same


class Entry(NamedTuple):
    """A C function of ``(int, double *, void *)`` that returns NaN if the density raises."""

    compiled: Any  # numba's cfunc, which owns the machine code
    arguments: Any  # the bytes that are its user data
    replay: Callable[[Vector], Any]  # the same from Python, where it raises for real


def is_parallel(function: Any) -> bool:
    """Whether a numba function, or one that it calls, was compiled with ``parallel=True``."""
    seen, waiting = set(), [function]
    while waiting:
        if (one := waiting.pop()) in seen:
            continue
        seen.add(one)
        if _options(one).get("parallel"):
            return True
        source = one.__wrapped__
        names = source.__code__.co_names
        named = [source.__globals__.get(name) for name in names]
        named += [cell.cell_contents for cell in source.__closure__ or ()]
        modules = [value for value in named if isinstance(value, types.ModuleType)]
        named += [vars(module).get(name) for module in modules for name in names]
        waiting += [value for value in named if type(value).__name__ == "CPUDispatcher"]
    return False


def _options(function: Any) -> dict[str, Any]:
    return dict(getattr(function, "_compiler", function).targetoptions)


def entry(function: Any, layout: Any, form: str, args: tuple[Any, ...]) -> Entry | None:
    """The entry point of a density of the ``form`` "scalar", "vector" or "other".

    None if the function returns extras, which only a call from Python can take.
    """
    import numba

    kind = numba.typeof(args)
    with _compiling:
        if (found := _compile(function, layout, form, kind)) is None:
            return None
    function, compiled = found
    context = numba.core.registry.cpu_target.target_context
    slot = np.zeros(context.get_abi_sizeof(context.get_value_type(kind)), np.uint8)
    if args:
        hold, memory = _memory()[0], slot
        hold(memory.ctypes.data, args, True)
        slot = memory.view()
        weakref.finalize(slot, lambda: hold(memory.ctypes.data, args, False))
    return Entry(compiled, slot, layout.bind(lambda *point: function(*point, *args)))


@functools.cache
def _memory() -> tuple[Any, Any]:
    """Compiled functions that hold a value at an address or let it go, and that fetch it.

    So ``args`` reach the function as C's user data: uncopied, and with nothing compiled anew.
    """
    import numba
    from numba.extending import intrinsic

    def place(context: Any, builder: Any, address: Any, kind: Any) -> Any:
        return builder.inttoptr(address, context.get_value_type(kind).as_pointer())

    def put(context: Any, builder: Any, signature: Any, values: Any) -> None:
        (address, value, holding), kind = values, signature.args[1]
        pointer = place(context, builder, address, kind)
        with builder.if_else(holding) as (holds, lets_go):
            with holds:
                context.nrt.incref(builder, kind, value)
                builder.store(value, pointer)
            with lets_go:
                context.nrt.decref(builder, kind, builder.load(pointer))

    def get(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = builder.load(place(context, builder, values[0], signature.return_type))
        context.nrt.incref(builder, signature.return_type, value)
        return value

    store = intrinsic(lambda _, address, value, holding: (numba.void(address, value, holding), put))
    load = intrinsic(lambda _, address, kind: (kind.instance_type(address, kind), get))
    return numba.njit(lambda address, value, holding: store(address, value, holding)), load


@functools.lru_cache(maxsize=64)
def _compile(function: Any, layout: Any, form: str, kind: Any) -> tuple[Any, Any] | None:
    """The function as numba can call it, and its C entry point for arguments of that type."""
    import numba

    if not hasattr(function, "py_func"):
        function = _from_cfunc(function, form)
    signature = (numba.float64[::1], numba.intp)
    if len(kind):
        load, point = _memory()[1], layout.bind(numba.njit(lambda *point: point))
        point = point if hasattr(point, "py_func") else numba.njit(point)
        flat = numba.njit(signature)(lambda x, at: function(*(point(x) + load(at, kind))))
    else:
        bound = layout.bind(function)
        inside = function if bound is function else numba.njit(bound)
        flat = numba.njit(signature)(lambda x, at: inside(x))
    if isinstance(flat.nopython_signatures[0].return_type, numba.types.BaseTuple):
        return None

    def call(n: int, x: Any, address: int) -> Any:
        try:
            return flat(numba.carray(x, n), address).item()
        except Exception:
            return np.nan

    return function, numba.cfunc("float64(intc, CPointer(float64), intp)")(call)


def _from_cfunc(function: Any, form: str) -> Any:
    """A cfunc that raises returns 0.0, a valid log density, so compile its source again."""
    import numba

    options = {**_options(function), "locals": function._compiler.locals}
    options.pop("nopython", None)
    arity = len(function.ctypes.argtypes)
    if form == "scalar" and arity == 1:
        return numba.njit(**options)(function.__wrapped__)
    if form == "vector" and arity == 2:
        source = numba.njit("float64(intc, CPointer(float64))", **options)(function.__wrapped__)
        return numba.njit(lambda x: source(x.size, x.ctypes))
    raise TypeError(
        "a cfunc density must be double(double) for a scalar x0 or "
        "double(intc, double *) for a vector; an @njit function works everywhere"
    )
