"""C entry points for numba densities, through which an exception is not lost."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ggs._arrays import Vector


class Entry(NamedTuple):
    """A C function of ``(int, double *, void *)`` that returns NaN if the density raises."""

    address: int
    user_data: int
    replay: Callable[[Vector], Any]  # the same from Python, where it raises for real
    owner: Any  # keeps the machine code and the arguments alive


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
        named = [source.__globals__.get(name) for name in source.__code__.co_names]
        named += [cell.cell_contents for cell in source.__closure__ or ()]
        waiting += [value for value in named if type(value).__name__ == "CPUDispatcher"]
    return False


def _options(function: Any) -> dict[str, Any]:
    return dict(getattr(function, "_compiler", function).targetoptions)


def entry(function: Any, layout: Any, form: str, args: tuple[Any, ...]) -> Entry | None:
    """The entry point of a density of the ``form`` "scalar", "vector" or "other".

    None if the function returns extras, which only a call from Python can take.
    """
    import numba

    held = numba.typed.List([args]) if args else None
    kind = numba.typeof(held).dtype if args else numba.typeof(())
    if (compiled := _compile(function, layout, form, kind)) is None:
        return None
    flat, pointer = compiled
    context = numba.core.registry.cpu_target.target_context
    slot = np.zeros(context.get_abi_sizeof(context.get_value_type(kind)), np.uint8)
    if args:
        _memory()[0](slot.ctypes.data, held)
    return Entry(
        pointer.address,
        slot.ctypes.data,
        lambda x: flat(x, slot.ctypes.data),
        (pointer, held, slot),
    )


@functools.cache
def _memory() -> tuple[Any, Any]:
    """Compiled functions that put the first item of a typed list at an address, and fetch it.

    So ``args`` reach the function as C's user data: uncopied, and with nothing compiled anew.
    """
    import numba
    from numba.extending import intrinsic

    def put(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[1], builder.inttoptr(values[0], values[1].type.as_pointer()))

    def get(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = signature.return_type
        value = builder.load(builder.inttoptr(values[0], context.get_value_type(kind).as_pointer()))
        context.nrt.incref(builder, kind, value)
        return value

    store = intrinsic(lambda _, address, value: (numba.void(address, value), put))
    load = intrinsic(lambda _, address, kind: (kind.instance_type(address, kind), get))
    return numba.njit(lambda address, held: store(address, held[0])), load


@functools.lru_cache(maxsize=64)
def _compile(function: Any, layout: Any, form: str, kind: Any) -> tuple[Any, Any] | None:
    """A numba function of the flat vector and the arguments' address, and its C entry point."""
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

    return flat, numba.cfunc("float64(intc, CPointer(float64), intp)")(call)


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
