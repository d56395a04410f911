import os
import subprocess
import sys
import types
import warnings

import click
import pytest
from click.testing import CliRunner

import ggs
from ggs import cli
from ggs.cli.options import given, run_options


@pytest.fixture
def invoke(monkeypatch):
    """Run a function as a command of the group."""

    def call(function, *arguments):
        command = click.command("trial")(run_options()(lambda **options: function(given(options))))
        monkeypatch.setitem(sys.modules, "ggs.cli.trial", types.SimpleNamespace(command=command))
        monkeypatch.setattr(cli, "COMMANDS", ["trial"])
        return CliRunner().invoke(cli.main, arguments or ["trial"])

    return call


def raising(error):
    def function(_):
        raise error

    return function


def test_options_reach_the_library_under_its_names(invoke):
    seen = []
    invoke(seen.append, "trial", "--seed", "0", "--max-draws", "9", "--no-progress")
    assert seen == [{"rng": 0, "max_draws": 9, "progress": False}]


@pytest.mark.parametrize(
    ("error", "line", "status"),
    [
        (ValueError("bad\ninput"), "Error: bad input", 1),
        (FileNotFoundError(2, "No such file", "a.fa"), "Error: a.fa: No such file", 1),
        (ggs.ConvergenceError("stuck; max_draws= sets it"), "Error: stuck; --max-draws sets it", 1),
        (ValueError("no header=x or other= here"), "Error: no header=x or other= here", 1),
        (MemoryError(), "Error: not enough memory for this input", 1),
        (KeyboardInterrupt(), "Interrupted.", 130),
    ],
)
def test_a_mistake_ends_with_one_line(invoke, error, line, status):
    result = invoke(raising(error))
    assert (result.stdout, result.stderr, result.exit_code) == ("", line + "\n", status)


@pytest.mark.parametrize("arguments", [["trial", "--seed", "-1"], ["tiral"], ["--what"]])
def test_so_does_wrong_usage(invoke, arguments):
    result = invoke(print, *arguments)
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert "--help" in result.stderr


def test_a_bug_keeps_its_traceback_and_a_warning_is_one_line(invoke):
    assert isinstance(invoke(raising(KeyError())).exception, KeyError)
    assert invoke(lambda _: warnings.warn("mind", stacklevel=1)).stderr == "Warning: mind\n"


def test_help_and_version():
    runner = CliRunner()
    assert runner.invoke(cli.main, ["--version"]).stdout.startswith("ggs ")
    for name in cli.COMMANDS:
        assert name in runner.invoke(cli.main, ["-h"]).stdout
        assert f"Usage: ggs {name}" in runner.invoke(cli.main, [name, "--help"]).stdout


def test_a_closed_pipe_is_no_error_to_report():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "ggs", "demo", "components"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.stderr, done.returncode) == (b"", 141)


def test_the_components_demo():
    result = CliRunner().invoke(cli.main, ["demo", "components"])
    assert result.exit_code == 0
    assert "P(changes = 3) = 0." in result.stdout
    assert "about 189" in result.stdout


def test_help_gives_whole_sentences_and_defaults():
    listing = CliRunner().invoke(cli.main, ["--help"]).stdout.split("Commands:")[1]
    assert "resequence" in listing
    assert "..." not in listing
    assert "chains.  [default: 4]" in CliRunner().invoke(cli.main, ["segment", "-h"]).stdout
