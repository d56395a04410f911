import ctypes
import traceback

import numba
import numpy as np
import pytest
from scipy import LowLevelCallable

import ggs


def normal(x):
    return -(x[0] * x[0] + 4 * x[1] * x[1]) / 2


def run(log_density, x0=(1, 2), **options):
    return ggs.sample(log_density, x0, draws=100, rng=0, **options)


def through_pointer(n, x):
    return -(x[0] * x[0] + 4 * x[n - 1] * x[n - 1]) / 2


def changes_its_argument(x):
    value = -(x[0] * x[0] + 4 * x[1] * x[1]) / 2
    x[:] = 7
    return value


def vector_cfunc():
    return numba.cfunc("float64(intc, CPointer(float64))")(through_pointer)


@pytest.mark.parametrize(
    "make",
    [
        lambda: numba.njit(normal),
        lambda: numba.njit(changes_its_argument),
        vector_cfunc,
        lambda: LowLevelCallable(vector_cfunc().ctypes),
        lambda: changes_its_argument,
        lambda: lambda x: np.array([normal(x)]),
        lambda: lambda x: np.array(normal(x)),
        lambda: lambda x: np.longdouble(normal(x)),
    ],
)
def test_every_kind_of_function_gives_the_same_draws(make):
    np.testing.assert_array_equal(run(make()).draws, run(normal).draws)


def test_scalar_functions():
    def scalar(x):
        return -abs(x)

    cfunc = numba.cfunc("float64(float64)")(scalar)
    expected = run(scalar, 1).draws
    assert expected.shape == (4, 100)
    for function in numba.njit(scalar), cfunc, LowLevelCallable(cfunc.ctypes):
        np.testing.assert_array_equal(run(function, 1).draws, expected)


def test_user_data_reaches_a_c_function():
    @numba.cfunc("float64(intc, CPointer(float64), voidptr)")
    def shifted(n, x, data):
        return -((x[0] - numba.carray(data, 1, np.float64)[0]) ** 2)

    mean = ctypes.c_double(40)
    function = LowLevelCallable(shifted.ctypes, ctypes.cast(ctypes.pointer(mean), ctypes.c_void_p))
    assert run(function, [0]).draws.mean() == pytest.approx(40, abs=0.2)


def test_a_function_may_keep_its_argument():
    kept = []

    def keeping(x):
        kept.append((x, normal(x)))
        return kept[-1][1]

    assert run(keeping).evaluations == len(kept)
    assert all(normal(x) == value for x, value in kept)


@pytest.mark.parametrize("value", [-np.inf, np.nan, np.inf])
def test_a_bad_start_shows_the_point(value):
    with pytest.raises(ggs.DensityError, match=r"\[1.0, 2.0\]"):
        run(lambda x: value)


@pytest.mark.parametrize("value", [None, "1", [1.0, 2.0], True])
def test_a_result_that_is_no_number(value):
    with pytest.raises(TypeError, match="must return one number"):
        run(lambda x: value)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_later_nan_surfaces_with_the_draws_so_far(value):
    calls = iter(range(20_000))

    with pytest.raises(ggs.DensityError, match=f"is {value} at") as caught:
        ggs.sample(
            lambda x: normal(x) if next(calls, -1) >= 0 else value, [1, 2], draws=10**5, rng=0
        )
    assert caught.value.point.shape == (2,)
    assert caught.value.trace.draws.shape[1] > 100


def raises_far_out(x):
    if x[0] > 2.5:
        raise KeyError("too far")
    return -(x[0] ** 2) / 2


def pointer_raises_far_out(n, x):
    if x[0] > 2.5:
        raise KeyError("too far")
    return -(x[0] ** 2) / 2


@pytest.mark.parametrize(
    "make",
    [
        lambda: raises_far_out,
        lambda: numba.njit(raises_far_out),
        lambda: numba.cfunc("float64(intc, CPointer(float64))")(pointer_raises_far_out),
    ],
)
def test_an_exception_surfaces_with_the_point(make):
    with pytest.raises(KeyError, match="too far") as caught:
        run(make(), [0])
    assert caught.value.point[0] > 2.5
    assert str(caught.value.point[0]) in "".join(traceback.format_exception(caught.value))
    assert isinstance(caught.value.trace, ggs.Trace)


def test_what_is_no_density():
    with pytest.raises(TypeError, match="must be a function"):
        run(3.0)
    with pytest.raises(TypeError, match="signature"):
        run(LowLevelCallable(ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(abs)))
