import errno
import fcntl
import multiprocessing
import os
import resource
import signal
import sqlite3
import threading
import time
from contextlib import closing

import numpy as np
import pytest
from batched import Independence, Point
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from skewed import assert_same, make_density, run

import ggs
from ggs.run import codec, runner
from ggs.run.database import journal_of
from ggs.run.record import Chain
from ggs.run.sampler import Sampler

# A fork starts at once, and these tests need many processes.
FORK = multiprocessing.get_context("fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
skewed = make_density()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a run?.ggs"


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(runner, "CHUNK_SECONDS", 0.002)
    monkeypatch.setattr(runner, "SAVE_SECONDS", 0)
    monkeypatch.setattr(runner, "SAVE_SHARE", 1)


def slow(x):
    sum(range(1500))
    return skewed(x)


@pytest.mark.usefixtures("eager")
def test_a_run_killed_again_and_again_ends_as_one_left_alone(path):
    expected, rng, phases = run(ess=6000), np.random.default_rng(0), []
    while True:
        child = FORK.Process(target=lambda: run(slow, ess=6000, checkpoint=path))
        child.start()
        child.join(rng.uniform(0.01, 0.05) * (1 + len(phases) / 30))
        child.kill()
        child.join()
        if child.exitcode != -signal.SIGKILL:
            break
        try:
            phases.append("warm-up" in str(ggs.load(path).summary()))
        except (FileNotFoundError, ggs.CheckpointError):
            assert not phases  # only before the first save
    assert child.exitcode == 0
    assert set(phases) == {True, False}
    assert_same(ggs.load(path), expected)


@pytest.mark.usefixtures("eager")
def test_another_process_reads_the_draws_so_far(path):
    expected = run(draws=5000)
    run(draws=10, checkpoint=path)
    child = FORK.Process(target=lambda: run(slow, draws=5000, checkpoint=path))
    child.start()
    lengths = set()
    while child.is_alive():
        draws = ggs.load(path).draws
        np.testing.assert_array_equal(draws, expected.draws[:, : draws.shape[1]])
        lengths.add(draws.shape[1])
        time.sleep(0.01)
    assert child.exitcode == 0
    assert len(lengths) > 2


def test_a_finished_run_is_returned_or_continued(path):
    first, calls = run(checkpoint=path), []
    assert_same(run(lambda x: calls.append(x) or skewed(x), checkpoint=path, rng=None), first)
    assert len(calls) == 4
    assert_same(run(checkpoint=path, draws=5000), run(draws=5000))
    assert_same(first.extend(draws=6000), ggs.load(path))


def test_a_script_that_extends_its_run_can_be_run_again(path):
    for _ in range(2):
        first = run(draws=100, checkpoint=path)
        np.testing.assert_array_equal(first.draws, run(draws=100).draws)
        assert_same(first.extend(draws=200), run(draws=200))


def test_a_shorter_call_loses_nothing(path):
    longer = run(draws=200, checkpoint=path)
    assert run(draws=100, checkpoint=path).draws.shape[1] == 100
    assert_same(ggs.load(path), longer)


def test_save_and_load(path):
    trace = run(draws=100)
    trace.save(path)
    loaded = ggs.load(path)
    assert_same(loaded, trace)
    assert str(loaded.summary()) == str(trace.summary())
    with pytest.raises(ValueError, match="checkpoint="):
        loaded.extend(draws=200)
    loaded.save(path)
    assert_same(run(checkpoint=path, draws=200), run(draws=200))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"log_density": lambda x: skewed(x) * 1.001}, "log density"),
        ({"x0": [1, 2]}, "start"),
        ({"bounds": (0, None)}, "bounds"),
        ({"rng": 1}, "seed"),
        ({"chains": 3}, "chains"),
        ({"thin": 2}, "thin"),
    ],
)
def test_another_problem_is_refused(path, change, named):
    run(checkpoint=path)
    before = path.read_bytes()
    with pytest.raises(ggs.CheckpointError, match=f"another problem: its {named} differ"):
        run(checkpoint=path, **change)
    assert path.read_bytes() == before


def test_a_start_may_be_spelled_another_way(path):
    assert_same(run(x0=[1, 1], checkpoint=path), run(x0=np.ones(2), checkpoint=path))


def flip_a_draw(content, trace):
    at = content.index(trace.draws[2, 50, 0].tobytes())
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


@pytest.mark.parametrize(
    "damage",
    [flip_a_draw, lambda content, _: content[: len(content) // 2], lambda *_: b"my notes\n" * 99],
)
def test_a_damaged_file_is_refused_and_left_alone(path, damage):
    trace = run(checkpoint=path)
    path.write_bytes(damaged := damage(path.read_bytes(), trace))
    for action in ggs.load, lambda path: run(checkpoint=path):
        with pytest.raises(ggs.CheckpointError, match="a run"):
            action(path)
    assert path.read_bytes() == damaged


def test_other_databases_and_newer_formats(path, tmp_path):
    with closing(sqlite3.connect(tmp_path / "mine.db")) as database:
        database.execute("CREATE TABLE mine (x)")
    with pytest.raises(ggs.CheckpointError, match="not a ggs checkpoint"):
        run(checkpoint=tmp_path / "mine.db")
    run(checkpoint=path)
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(ggs.CheckpointError, match="newer ggs"):
        ggs.load(path)
    with pytest.raises(ggs.CheckpointError, match="cannot open"):
        run(checkpoint=tmp_path / "no" / "folder")


def test_a_full_disk_keeps_the_last_checkpoint(path):
    first = run(draws=100, checkpoint=path)

    def fill():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size + 8192,) * 2)
        with pytest.raises(ggs.CheckpointError, match="cannot write") as caught:
            run(draws=5000, checkpoint=path)
        assert caught.value.trace.draws.shape == (4, 5000, 2)

    child = FORK.Process(target=fill)
    child.start()
    child.join()
    assert child.exitcode == 0
    assert_same(ggs.load(path), first)


def test_two_runs_cannot_write_one_file(path):
    run(draws=10, checkpoint=path)
    calls = iter(range(100))

    def intruded_upon(x):
        if next(calls, None) == 50:
            run(draws=20, checkpoint=path)
        return skewed(x)

    with pytest.raises(ggs.CheckpointError, match="another run is writing"):
        run(intruded_upon, draws=200, checkpoint=path)
    assert_same(ggs.load(path), run(draws=20))


def test_a_state_that_cannot_be_stored_is_refused_at_the_start(path):
    class Opaque(Sampler):
        def start(self, x0, rng):
            return Point(object(), 0.0)

        def advance(self, state, tuning, rng, draws, thin):
            pytest.fail("a step was made")

    with pytest.raises(TypeError, match="cannot hold a"):
        Opaque().run(0, checkpoint=path)


atoms = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.binary()
hashables = st.recursive(atoms, lambda inner: st.tuples(inner, inner), max_leaves=3)
any_array = arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, min_side=0))
plain = st.recursive(
    hashables | any_array | st.frozensets(st.integers()),
    lambda inner: st.lists(inner) | st.dictionaries(st.text() | st.integers(), inner),
    max_leaves=6,
)


@given(plain)
def test_plain_data_survives_the_codec(value):
    restored = codec.decode(*codec.encode(value))
    assert type(restored) is type(value)
    assert codec.digest(restored) == codec.digest(value)
    assert "frozenset" in repr(value) or repr(restored) == repr(value)


def kill_in_mid_save(path):
    def save():
        database = sqlite3.connect(path, isolation_level=None)
        database.executescript(
            "PRAGMA cache_size = 1; BEGIN; UPDATE items SET data = zeroblob(9999)"
        )
        os._exit(0)

    child = FORK.Process(target=save)
    child.start()
    child.join()
    assert journal_of(path).stat().st_size


@pytest.fixture(params=[None, errno.ENOSYS, errno.ENOLCK])
def locks(request, monkeypatch):
    def refuse(*arguments):
        raise OSError(request.param, os.strerror(request.param))

    if request.param:
        monkeypatch.setattr(fcntl, "lockf", refuse)


@pytest.mark.usefixtures("locks")
def test_a_save_that_was_killed(path):
    first = run(draws=500, checkpoint=path)
    kill_in_mid_save(path)
    before = path.read_bytes()
    assert_same(ggs.load(path), first)
    assert path.read_bytes() == before  # for all that a reader knows, the save is under way
    assert_same(run(draws=600, checkpoint=path), run(draws=600))
    kill_in_mid_save(path)
    other = run(draws=50, rng=1)
    other.save(path)
    assert_same(ggs.load(path), other)
    assert list(path.parent.iterdir()) == [path]


def test_ctrl_c_ends_the_wait_for_a_lock(path):
    run(draws=10, checkpoint=path)
    with closing(sqlite3.connect(path, isolation_level=None)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            ggs.load(path)


def test_ctrl_c_while_a_chunk_is_taken_in_still_saves(path, monkeypatch):
    class InPlace(Independence):
        compiled = in_place = True

    def interrupted(chain, *arguments):
        if chain.draws > 100:
            monkeypatch.undo()
            os.kill(os.getpid(), signal.SIGINT)
        return after(chain, *arguments)

    after = Chain.after
    monkeypatch.setattr(Chain, "after", interrupted)
    with pytest.raises(KeyboardInterrupt):
        InPlace(lambda x: -x * x).run(0.0, chains=1, draws=10_000, checkpoint=path)
    assert ggs.load(path).draws.size > 100
