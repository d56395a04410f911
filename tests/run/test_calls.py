"""Calls in batches: pools, the journal, and the budget."""

import contextlib
import itertools
import multiprocessing
import os
import pickle
import re
import signal
import threading
import time
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import skewed
from batched import Independence
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from skewed import assert_same

import ggs
from ggs.run import runner
from ggs.run.calls import Batches
from ggs.run.kernel import MIXING, Criterion
from ggs.run.pool import Model, Pool
from ggs.run.progress import Progress


def make_normal(seconds=0.0, each=lambda: None):
    def normal(x):
        each()
        if seconds:
            time.sleep(seconds)
        return -(x - 1) * (x - 1) / 2

    return normal


def run(function=None, vectorized=False, **options):
    return Independence(function or make_normal(), vectorized).run(0.0, **{"rng": 0, **options})


@given(rows=st.integers(0, 200), workers=st.integers(1, 9), vectorized=st.booleans())
def test_rows_come_back_in_order(rows, workers, vectorized):
    kernel, points = Independence(make_normal(), vectorized), np.arange(rows * 1.0)[:, None]
    with ThreadPoolExecutor(workers) as executor, Pool(False, None, executor) as pool:
        calls = Batches(Model(kernel), pool, lambda: None)
        for _ in range(2):  # before and after it knows what a call takes
            np.testing.assert_array_equal(calls(points), kernel.batch(points))
    assert (calls.count, calls.width) == (2 * rows, workers)


def test_slow_calls_fill_a_pool_wider_than_the_chains():
    barrier, count = threading.Barrier(16), itertools.count()

    def meet():
        # Calls of the scan, and of the kept draws, that return only if 16 run at once.
        if (number := next(count)) in range(4, 20) or number in range(100, 116):
            barrier.wait(20)

    with ThreadPoolExecutor(16) as executor:
        assert_same(run(make_normal(0.004, meet), executor=executor, draws=50), run(draws=50))


def test_a_vectorized_function_gets_large_batches():
    sizes, normal = [], make_normal()
    trace = run(lambda x: sizes.append(len(x)) or normal(x), vectorized=True, thin=3)
    assert_same(trace, run(thin=3))
    assert sum(sizes) == trace.evaluations > 100 * len(sizes)
    np.testing.assert_array_equal(trace["powers"][..., 1], trace.draws**2)
    assert "powers" not in trace.summary()


def test_a_worker_may_be_killed(tmp_path):
    home, marker, normal, calls = os.getpid(), tmp_path / "died", make_normal(), []

    def fatal(x):
        calls.append(None)
        if os.getpid() != home and len(calls) == 20 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return normal(x)

    assert_same(run(fatal, workers=2, draws=50), run(draws=50))
    assert marker.exists()


def test_a_function_that_always_crashes_is_named():
    home = os.getpid()
    with pytest.raises(RuntimeError, match="worker process died 3 times"):
        run(lambda x: 0.0 if os.getpid() == home else os._exit(1), workers=2)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("fatal", [40, 200], ids=["in tuning", "in sampling"])
def test_a_killed_run_repeats_only_the_calls_under_way(fatal, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "SAVE_SHARE", 1e9)
    monkeypatch.setattr("ggs.run.calls._MOST_WORK", 0.004)  # as if the calls were slow
    count, options = itertools.count(), {"checkpoint": tmp_path / "run", "draws": 60}

    def slow(each):
        with ThreadPoolExecutor(8) as executor:
            return run(make_normal(0.004, each), executor=executor, **options)

    child = multiprocessing.get_context("fork").Process(
        target=slow, args=[lambda: next(count) == fatal and os.kill(os.getpid(), signal.SIGKILL)]
    )
    child.start()
    child.join()
    assert child.exitcode == -signal.SIGKILL
    resumed = slow(count.__next__)
    assert_same(resumed, run(draws=60))
    assert fatal + next(count) <= resumed.evaluations + 8 + 1 + 4  # and one check of each chain


def test_an_interrupted_batch_is_not_repeated():
    count = itertools.count()

    def interrupt():
        if next(count) == 50:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        run(make_normal(0.06 / 4, interrupt), draws=1)
    assert_same(caught.value.trace.extend(draws=1), run(draws=1))
    assert next(count) < 4 + 64 + 4 + 10


def test_ctrl_c_does_not_wait_for_calls_under_way():
    home, release, count = threading.get_ident(), threading.Event(), itertools.count()

    def hang():
        if threading.get_ident() != home:
            if not next(count):
                os.kill(os.getpid(), signal.SIGINT)
            finished.append(release.wait(20))

    finished = []
    with ThreadPoolExecutor(2) as executor:
        with pytest.raises(KeyboardInterrupt):
            run(make_normal(each=hang), executor=executor)
        assert not finished
        release.set()


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize(
    ("budget", "short"), [(30, "the warm-up"), (900, r"convergence: x \(R-hat")]
)
def test_max_evaluations(budget, short, vectorized):
    rows, normal = [], make_normal()
    with pytest.raises(ggs.ConvergenceError, match=f"{budget} is too few for {short}") as caught:
        run(lambda x: rows.append(np.size(x)) or normal(x), vectorized, max_evaluations=budget)
    assert budget - 64 < sum(rows) == caught.value.trace.evaluations <= budget
    assert_same(caught.value.trace.extend(draws=500), run(draws=500))


def test_a_budget_that_suffices_changes_nothing():
    free = run()
    assert_same(run(max_evaluations=free.evaluations + 100), free)


def test_max_evaluations_of_a_sampler_without_batches():
    count = itertools.count()
    sampler = ggs.SliceSampler(make_normal(each=count.__next__))
    with pytest.raises(ggs.ConvergenceError, match="draws=10,000: it paid for"):
        sampler.run(0.0, max_evaluations=20_000, draws=10_000, rng=0)
    assert 19_500 < next(count) <= 20_000


def lopsided(x):
    return -np.logaddexp(x, -2 * x).sum(axis=-1)


def overflowing(x):
    """Batches that reach far are repeated a row at a time."""
    if (x > 30).any():
        raise OverflowError
    return lopsided(x)


def gibbs(function, **options):
    blocks = {0: ggs.SliceSampler, 1: ggs.Block(ggs.MetropolisHastings, nudge)}
    return ggs.GibbsSampler(function, blocks).run(np.ones(2), **options)


def nudge(x, rng):
    return x + rng.normal()


BUDGETED = {
    "sample": lambda f, **options: ggs.sample(f, np.ones(3), **options),
    "vectorized": lambda f, **options: ggs.sample(f, np.ones(3), vectorized=True, **options),
    "costly steps": lambda f, **options: ggs.SliceSampler(f).run(np.ones(30), **options),
    "cubes": lambda f, **options: ggs.NeighborhoodSampler(f, ggs.Hypercube(1e6)).run(
        [1, 1], **options
    ),
    "gibbs": gibbs,
    "components": lambda f, **options: ggs.sample_components(
        lambda rows, shared: f(rows.sum(axis=0)), {"a": stats.norm()}, stats.poisson(2), **options
    ),
}


@pytest.mark.parametrize("threads", [False, True])
@pytest.mark.parametrize("name", BUDGETED)
def test_no_sampler_passes_its_budget(name, threads):
    def counted(x):
        rows.append(len(x) if x.ndim == 2 else 1)
        return overflowing(x)

    with ThreadPoolExecutor(3) as executor:
        for budget in 3, 50, 700, 6000:
            rows, options = [], {"executor": executor} if threads else {}
            with pytest.raises(ggs.ConvergenceError, match=f"{budget:,} is too few") as caught:
                BUDGETED[name](counted, max_evaluations=budget, ess=1e6, rng=0, **options)
            assert sum(rows) <= budget
    assert budget / 2 < caught.value.trace.evaluations <= budget
    assert caught.value.trace.evaluations == pytest.approx(sum(rows), abs=threads * 1000)


def test_a_step_that_the_budget_cuts_off_changes_no_draw():
    run_slice = BUDGETED["costly steps"]
    with pytest.raises(ggs.ConvergenceError) as caught:
        run_slice(lopsided, max_evaluations=50, draws=5, warmup=5, rng=0)
    whole = run_slice(lopsided, draws=5, warmup=5, rng=0)
    np.testing.assert_array_equal(caught.value.trace.extend(draws=5).draws, whole.draws)


def test_extras_are_the_same_under_a_budget():
    def with_extras(x):
        return -x * x, {"cube": x**3}

    trace = ggs.sample(with_extras, 1.0, max_evaluations=10**6, rng=0)
    np.testing.assert_allclose(trace["cube"], trace.draws**3)


def test_progress_shows_the_stage_and_the_calls(capsys):
    run(make_normal(0.004), draws=20, progress=True)
    shown = capsys.readouterr().err
    for part in "scan", "sampling", " calls":
        assert part in shown


@pytest.mark.parametrize(("total", "said"), [(None, "100 a second"), (9000, "about 00:30 left")])
def test_the_time_left_forgets_a_slow_start_and_a_log_stays_short(total, said, capsys, monkeypatch):
    clock = types.SimpleNamespace(monotonic=lambda: tick / 100)
    monkeypatch.setattr("ggs.run.progress.time", clock)
    tick = 0
    with contextlib.closing(Progress(True)) as progress:
        for tick in range(7000):  # one call in ten seconds, and then a hundred a second
            progress.show("stage", max(tick - 1000, tick > 500), total)
        progress._next, tick = 0, 6999
        progress.show("stage", 5999, total)
    lines = capsys.readouterr().err.split("\r")
    assert said in lines[-3]
    assert len(lines) < 100
    assert not [line for line in lines if re.search(r"about (\d+:\d+:|[1-9]\d:)", line)]


def test_a_checkpoint_in_the_search_shows_its_calls(tmp_path):
    count = itertools.count()

    def interrupt():
        if next(count) == 50:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt, match="same call resumes"):
        run(make_normal(0.004, interrupt), checkpoint=tmp_path / "run")
    trace = ggs.load(tmp_path / "run")
    assert 4 < trace.evaluations <= 50
    assert f"still in the warm-up, after {trace.evaluations} calls" in str(trace.summary())


class Restarting(Independence):
    def tune(self, states, tuning, warmup):
        return (float(warmup.last[0]["draws"].mean()) if warmup.last else 3.0), 0

    def restarts(self, trace):
        return trace.tuning == 3


def test_a_kernel_may_go_back_to_warm_up(tmp_path):
    sampler = Restarting(make_normal())
    trace = sampler.run(0.0, rng=0, checkpoint=tmp_path / "run")
    assert (trace.tuning, trace.warmup) == (pytest.approx(1, abs=0.6), 313)
    assert_same(ggs.load(tmp_path / "run"), trace)
    fixed = sampler.run(0.0, rng=0, draws=400)
    assert fixed.tuning == 3
    np.testing.assert_array_equal(fixed.extend(ess=500).draws[:, :400], fixed.draws)


class Demanding(Independence):
    def criteria(self):
        def length(trace, ess):
            return {"too short": 2} if trace.draws.shape[1] < 5000 else {}

        never = Criterion("polish", lambda trace, ess: {"rough": 2}, decisive=False)
        return [MIXING, Criterion("length", length), never]

    def advice(self, trace):
        return "Try patience."


def test_verdicts_survive_saving_and_pickling(tmp_path):
    sampler, path = Demanding(make_normal()), tmp_path / "run"
    short = sampler.run(0.0, draws=3000, rng=0, checkpoint=path)
    short.save(tmp_path / "saved")
    for trace in (
        short,
        ggs.load(path),
        ggs.load(tmp_path / "saved"),
        pickle.loads(pickle.dumps(short)),
    ):
        assert trace.verdicts == {"mixing": [], "length": ["too short"]}
        assert not trace.converged
        assert str(trace.summary()).endswith("NOT CONVERGED: too short.")
    with pytest.raises(ggs.ConvergenceError, match=r"too short\. Try patience\."):
        short.extend(max_draws=4000)
    assert not ggs.load(path).converged
    assert short.extend(max_draws=6000).draws.shape == (4, 6000)
    assert ggs.load(path).converged


def test_sample_gives_one_seeds_draws_on_a_wide_pool(monkeypatch, tmp_path):
    """With calls evaluated ahead, and an interruption in the search and another after it."""
    monkeypatch.setattr("ggs.run.active.SLOW_CALL_SECONDS", 0)
    serial, density, count = skewed.run(), skewed.make_density(), itertools.count()

    def interrupted(x):
        if next(count) in (300, serial.evaluations - 300):
            raise KeyboardInterrupt
        return density(x)

    with ThreadPoolExecutor(32) as executor:
        options = {"executor": executor, "checkpoint": tmp_path / "run"}
        for _ in range(2):
            with pytest.raises(KeyboardInterrupt):
                skewed.run(interrupted, **options)
        np.testing.assert_array_equal(skewed.run(interrupted, **options).draws, serial.draws)
