import ctypes
import gc
import traceback
import types
import weakref

import numba
import numpy as np
import pytest
from scipy import LowLevelCallable
from scipy.optimize import Bounds

import ggs
from ggs.model.density import Density, Layout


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
    assert "search=False" in caught.value.__notes__[-1]


def test_what_is_no_density():
    with pytest.raises(TypeError, match="must be a function"):
        run(3.0)
    with pytest.raises(TypeError, match="signature"):
        run(LowLevelCallable(ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(abs)))


def shifted(x, mean, sds):
    return -np.sum(((x - mean) / sds) ** 2) / 2


@pytest.mark.parametrize("wrap", [lambda f: f, numba.njit])
def test_args_reach_the_function(wrap):
    function = wrap(shifted)
    for mean in 3.0, -50.0:
        trace = run(function, args=(mean, np.array([0.1, 2.0])))
        assert trace.draws.mean(axis=(0, 1)) == pytest.approx([mean, mean], abs=0.6)


def test_compiled_args_live_as_long_as_a_target_and_no_longer():
    density = Density(numba.njit(shifted), (3.0, sds := np.array([0.5, 2.0])))
    target, alive = density.target(Layout()), weakref.ref(sds)
    del density, sds
    gc.collect()
    assert target(np.array([4.0, 5.0])) == -2.5
    del target
    gc.collect()
    assert alive() is None


def test_a_vectorized_function_gives_the_same_draws_from_few_sizes_of_batch():
    sizes = set()

    def rows(x):
        sizes.add(len(x))
        return -np.abs(x[:, 0]) - 4 * (x[:, 1] - x[:, 0] ** 2) ** 2

    many = ggs.sample(rows, [1, 2], vectorized=True, rng=0)
    assert sizes <= {1, 8, 32, 128, 512}
    np.testing.assert_array_equal(
        many.draws, ggs.sample(lambda x: rows(x[None]), [1, 2], rng=0).draws
    )


def test_a_vectorized_function_must_give_a_value_a_point():
    with pytest.raises(TypeError, match="a value for each"):
        run(lambda x: -np.sum(x**2), vectorized=True)


def curved(x):
    return -np.abs(x[..., 0]) - 4 * (x[..., 1] - x[..., 0] ** 2) ** 2


@pytest.mark.parametrize("vectorized", [False, True])
def test_extras_belong_to_their_draws(vectorized):
    def log_density(x):
        if not vectorized and x[0] > 3:
            return -np.inf  # with no extras, as users write it
        return curved(x), {"twice": 2 * x, "positive": x[..., 0] > 0}

    trace = ggs.sample(log_density, [1, 2], vectorized=vectorized, warmup=0, draws=300, rng=0)
    assert trace.tuning.moves.local > 0
    np.testing.assert_array_equal(trace["twice"], 2 * trace.draws)
    np.testing.assert_array_equal(trace["positive"], trace.draws[..., 0] > 0, strict=True)


def with_blobs(x):
    return -(x[0] * x[0] + 4 * x[1] * x[1]) / 2, x[0] + x[1], x * 3


@pytest.mark.parametrize("wrap", [lambda f: f, numba.njit])
def test_extras_with_no_names(wrap):
    trace = run(wrap(with_blobs))
    np.testing.assert_array_equal(trace.draws, run(normal).draws)
    np.testing.assert_array_equal(trace["extra_0"], trace.draws.sum(axis=2))
    np.testing.assert_array_equal(trace["extra_1"], 3 * trace.draws)


def test_extras_must_be_numbers():
    with pytest.raises(TypeError, match="'label' must be real numbers"):
        run(lambda x: (normal(x), {"label": "a"}))


def test_a_quantity_keeps_its_scale():
    units = pytest.importorskip("astropy.units")
    trace = ggs.sample(lambda x: -((x * units.km / (5 * units.m)) ** 2) / 2, 0.0, rng=0)
    assert trace.draws.std() == pytest.approx(0.005, rel=0.1)


def test_a_cfunc_keeps_its_options():
    function = numba.cfunc("float64(float64)", error_model="numpy")(lambda x: -x - 1 / (x > 0))
    assert ggs.sample(function, 1.0, rng=0).draws.mean() == pytest.approx(1, abs=0.15)


def test_a_parallel_function_is_called_from_one_thread():
    inner = numba.njit(parallel=True)(normal)
    assert ggs.AdaptiveSliceSampler(numba.njit(normal)).compiled
    assert not ggs.AdaptiveSliceSampler(inner).compiled
    assert not ggs.AdaptiveSliceSampler(numba.njit(lambda x: inner(x))).compiled
    helpers = types.ModuleType("helpers")
    helpers.inner = inner
    assert not ggs.AdaptiveSliceSampler(numba.njit(lambda x: helpers.inner(x))).compiled


@pytest.mark.parametrize("bounds", [Bounds([0, 1], [2, 9]), Bounds([0, 1], 9)])
def test_scipy_bounds(bounds):
    pairs = np.transpose(np.broadcast_arrays(bounds.lb, bounds.ub)).tolist()
    np.testing.assert_array_equal(run(normal, bounds=bounds).draws, run(normal, bounds=pairs).draws)
