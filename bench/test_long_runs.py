"""Workers and checkpoints."""

import subprocess
import sys
import time

import numpy as np
import pytest

import ggs
from ggs.results.diagnostics import diagnose
from ggs.run.checkpoint import Checkpoint


def wall_seconds(log_density, **options):
    started = time.perf_counter()
    ggs.sample(log_density, np.ones(3), rng=0, **options)
    return time.perf_counter() - started


def test_two_workers_on_a_slow_python_density(measure, report):
    def one_millisecond(x):
        until = time.thread_time() + 1e-3
        while time.thread_time() < until:
            pass
        return -np.sum(np.logaddexp(x, -2 * x))

    ggs.sample(lambda x: -x * x, 0)
    two, _ = measure(lambda: wall_seconds(one_millisecond, ess=4000, workers=2))
    one = wall_seconds(one_millisecond, ess=4000, workers=1)
    report("1 ms Python density, 2 workers", two, "wall s", "1 worker", one, less_is_better=True)


def test_the_default_on_a_cheap_density(measure, report):
    def seconds(**options):
        return min(wall_seconds(lambda x: -x @ x, ess=10_000, **options) for _ in range(9))

    default, _ = measure(seconds)
    serial = seconds(workers=1)
    report("cheap density, default", default, "wall s", "workers=1", serial, less_is_better=True)


def test_saving_as_a_run_grows(tmp_path, monkeypatch, measure, report):
    saves, write = [], Checkpoint.write

    def timed_write(self, records):
        started = time.perf_counter()
        write(self, records)
        saves.append(time.perf_counter() - started)

    monkeypatch.setattr(Checkpoint, "write", timed_write)
    total, _ = measure(
        lambda: wall_seconds(
            lambda x: -x @ x, draws=1_000_000, thin=10, checkpoint=tmp_path / "run"
        )
    )
    if len(saves) < 6:
        pytest.skip("the run was too short to save often")
    report("share of a run spent saving", 100 * sum(saves) / total, "%")
    first, last = (1e3 * np.median(half) for half in np.array_split(saves[1:-1], 2))
    report("a save, second half of a run", last, "ms", "first half", first, less_is_better=True)


def test_a_scripts_first_result(timed, report):
    def seconds(code):
        command = [sys.executable, "-c", code]
        return min(timed(lambda: subprocess.run(command, check=True))[1] for _ in range(5))

    ours = seconds("import ggs; ggs.sample(lambda x: -x @ x, [1, 1], rng=0).summary()")
    report("a script's first summary", ours, "CPU s", "import numpy", seconds("import numpy"), True)


def test_diagnostics(timed, report):
    from arviz_stats.base import array_stats

    noise = np.random.default_rng(0).normal(size=(200, 4, 1001))
    series = noise[..., 1:] + noise[..., :-1]
    _, ours = timed(lambda: [diagnose(one) for one in series])
    _, theirs = timed(lambda: [(array_stats.ess(one), array_stats.rhat(one)) for one in series])
    report("R-hat and ESS of 200 quantities", ours, "CPU s", "arviz-stats", theirs, True)
