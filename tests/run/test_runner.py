import os
import signal
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import distributed
import numba
import numpy as np
import pytest
from skewed import assert_same, make_density, run

from ggs.run import runner
from ggs.run.pool import spread


@pytest.fixture(scope="module")
def serial():
    return run()


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(2, get_context("spawn")) as executor:
        yield executor


@pytest.fixture(scope="module")
def dask():
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def test_seeds(serial):
    seed = np.random.SeedSequence(0)
    for rng in 0, seed, seed, np.random.default_rng(0):
        assert_same(run(rng=rng), serial)
    generator = np.random.default_rng(0)
    assert run(rng=generator).draws[0, 0, 0] != run(rng=generator).draws[0, 0, 0]
    assert len(set(serial.draws[:, 0, 0])) == 4


def test_chunks_do_not_matter(serial, monkeypatch):
    monkeypatch.setattr(runner, "CHUNK_SECONDS", 0)
    assert_same(run(), serial)


def test_threads_give_the_same_draws(serial):
    with ThreadPoolExecutor(3) as executor:
        assert_same(run(executor=executor), serial)
    compiled = numba.njit(make_density())
    assert_same(run(compiled, workers=3), run(compiled, workers=1))


def test_workers_run_a_closure_in_other_processes(serial):
    assert_same(run(workers=2), serial)


@pytest.mark.parametrize("executor", ["processes", "dask"])
def test_executors_give_the_same_draws(serial, executor, request):
    assert_same(run(executor=request.getfixturevalue(executor)), serial)


@pytest.mark.parametrize("executor", ["processes", "dask", None])
def test_an_exception_in_a_worker_keeps_its_traceback(executor, request):
    home = os.getpid()

    def fails_away_from_home(x):
        return {home: -x @ x}[os.getpid()]

    executor = executor and request.getfixturevalue(executor)
    with pytest.raises(KeyError) as caught:
        run(fails_away_from_home, workers=2, executor=executor)
    text = "".join(traceback.format_exception(caught.value))
    assert "in fails_away_from_home" in text
    assert "was called at" in text


def test_a_dask_worker_may_die(serial, dask, tmp_path):
    home, marker, density, calls = os.getpid(), tmp_path / "died", make_density(), []

    def fatal(x):
        calls.append(None)
        if os.getpid() != home and len(calls) == 500 and not marker.exists():
            marker.touch()
            os._exit(1)
        return density(x)

    assert_same(run(fatal, executor=dask), serial)
    assert marker.exists()


def test_a_large_model_is_not_sent_with_every_chunk(processes):
    table, sizes = np.ones(10**6), []

    class Watching:
        def submit(self, function, *arguments):
            sizes.append(sum(len(argument or "") for argument in arguments))
            return processes.submit(function, *arguments)

    run(lambda x: -table[0] * x @ x, executor=Watching())
    assert 1 <= sum(size > table.nbytes for size in sizes) <= 8
    assert len(sizes) > 30


def test_thinning_keeps_every_nth_draw():
    np.testing.assert_array_equal(run(draws=20, thin=3).draws, run(draws=60).draws[:, 2::3])


def test_extending_is_running_longer():
    short = run(draws=50)
    assert_same(short.extend(draws=200), run(draws=200))
    assert_same(short.extend(draws=200), run(draws=200))
    longer = short.extend(ess=3000)
    assert min(row.ess for row in longer.summary().values()) >= 3000
    np.testing.assert_array_equal(longer.draws[:, :50], short.draws)
    np.testing.assert_array_equal(short.extend(draws=10).draws, short.draws[:, :10])
    with pytest.raises(TypeError, match="cannot change its chains"):
        short.extend(chains=2)
    longer.draws[..., 0] *= 2
    with pytest.raises(ValueError, match="changed in place"):
        longer.extend(ess=4000)


@pytest.mark.parametrize("wrap", [lambda function: function, numba.njit])
def test_an_interrupted_run_can_be_continued(wrap):
    density = wrap(make_density())
    run(density, draws=10)
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt) as caught:
        run(density, draws=10**7, thin=20)
    partial = caught.value.trace
    draws = 3 * partial.log_density.shape[1] + 5000
    assert_same(partial.extend(draws=draws), run(density, draws=draws, thin=20))


def test_progress_goes_to_stderr(capsys):
    run(progress=True)
    printed = capsys.readouterr()
    assert (printed.out, " calls" in printed.err) == ("", True)
    run()
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"seed": 1}, TypeError, "unknown option 'seed'; use rng="),
        ({"steps": 1}, TypeError, "the run options are ess, draws"),
        ({"draws": 10, "ess": 10}, ValueError, "fixes the length"),
        ({"draws": 0}, ValueError, "draws must be at least 1"),
        ({"draws": 1.5}, TypeError, "draws must be a whole number"),
        ({"draws": np.inf}, TypeError, "draws must be a whole number"),
        ({"draws": 10**12}, ValueError, "limit is 64 GiB"),
        ({"ess": 10**12}, ValueError, "limit is 64 GiB"),
        ({"ess": np.nan}, ValueError, "ess must be a positive number"),
        ({"chains": 10**9}, ValueError, "chains must be at most"),
        ({"workers": 0}, ValueError, "workers must be at least 1"),
        ({"executor": 2}, TypeError, "executor must be"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        run(**options)


def test_spread_keeps_the_order():
    assert list(spread(pow, 2, range(40), workers=3)) == [2**n for n in range(40)]


def test_importing_ggs_loads_nothing_heavy():
    code = "import ggs, sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy", "matplotlib", "numba", "Bio", "jinja2", "xarray", "tqdm"} & set(loaded)


def test_workers_end_when_their_parent_is_killed():
    script = """if True:
        import os, signal, ggs
        def log_density(x):
            return -x * x
        ggs.sample(log_density, 0, workers=2, warmup=8, draws=10)
        os.kill(os.getpid(), signal.SIGKILL)
    """
    # The workers inherit the output pipes, so this returns only when all of them have ended.
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=50)
    assert done.returncode == -9
