import os
import time
from pathlib import Path

import pytest

FIGURES = []


@pytest.fixture(scope="session")
def data():
    """The folder of real inputs with known answers."""
    if "GGS_DATA" not in os.environ:
        pytest.skip("GGS_DATA is not set")
    return Path(os.environ["GGS_DATA"])


def cpu_seconds():
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


@pytest.fixture
def timed():
    """timed(f) calls f once and returns its result and its CPU seconds, children included."""

    def call(function):
        started = cpu_seconds()
        result = function()
        return result, cpu_seconds() - started

    return call


@pytest.fixture
def measure(benchmark, timed):
    """Like timed, for the ggs side of a comparison, which pytest-benchmark saves and compares."""

    def call(function, rounds=1):
        runs = []
        benchmark.pedantic(lambda: runs.append(timed(function)), rounds=rounds)
        return sorted(runs, key=lambda run: run[1])[len(runs) // 2]

    return call


@pytest.fixture
def report(request):
    """Add a row to the closing table. The ratio says how many times better ggs is."""

    def add(what, ours, unit, peer="", theirs=None, less_is_better=False):
        ratio = None if theirs is None else theirs / ours if less_is_better else ours / theirs
        row = (what, unit, ours, peer, theirs, ratio)
        FIGURES.append(row)
        if "benchmark" in request.fixturenames:
            request.getfixturevalue("benchmark").extra_info.setdefault("figures", []).append(row)

    return add


def cell(value):
    if value is None or isinstance(value, str):
        return value or ""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def pytest_terminal_summary(terminalreporter):
    if FIGURES:
        terminalreporter.section("ggs beside its peers")
        head = [("Case", "Unit", "ggs", "Peer", "Peer's", "Ratio"), ("---",) * 6]
        for row in head + FIGURES:
            terminalreporter.write_line("| " + " | ".join(map(cell, row)) + " |")
