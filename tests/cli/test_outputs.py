"""No command loses a log, an input or its work, however the shell connects or stops it."""

import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner

import ggs
from ggs import cli

FASTA = ">r\nACGTACGGTCA\n"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    (tmp_path / "in.fa").write_text(FASTA)
    (tmp_path / "log").write_text("earlier\n")
    monkeypatch.chdir(tmp_path)


def shell(line):
    return subprocess.run(f"{sys.executable} -m ggs {line}", shell=True, capture_output=True)


@pytest.mark.parametrize(
    "ending", ["/dev/stdout >> log", "/dev/stderr 2>> log", "/dev/fd/5 5>> log", "log >> log"]
)
def test_a_log_is_appended_to(ending, tmp_path):
    assert shell(f"spectrum in.fa -k 2 -o {ending}").returncode == 0
    assert (tmp_path / "log").read_text().startswith("earlier\nAC\t2\n")


@pytest.mark.parametrize(
    "line", ["- -o in.fa < in.fa", "/dev/stdin -o in.fa < in.fa", "in.fa >> in.fa"]
)
def test_a_redirected_input_is_kept(line, tmp_path):
    assert b"is an input" in shell(f"spectrum -k 2 {line}").stderr
    assert (tmp_path / "in.fa").read_text() == FASTA


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("spectrum in.fa -k 2 -o link", "is an input"),
        ("spectrum link -k 2 -o new/../in.fa", "is an input"),
        ("segment report.html -o .", "is an input"),
        ("motifs log --control in.fa -o .", "is an input"),
        ("resequence log in.fa --vcf in.fa", "is an input"),
        ("resequence in.fa log --checkpoint run -o run", "is an input"),
        ("resequence in.fa log --vcf /dev/stdout", "Only one output"),
        ("spectrum in.fa -k 2 -o /dev/fd/999", "/dev/fd/999"),
        ("segment in.fa -o -", "name a folder"),
        ("segment in.fa -o /dev/null", "Not a directory"),
    ],
)
def test_an_unsafe_output_is_refused(line, cause, tmp_path):
    (tmp_path / "link").symlink_to("in.fa")
    (tmp_path / "report.html").hardlink_to("in.fa")
    result = CliRunner().invoke(cli.main, line.split())
    assert result.exit_code
    assert cause in result.stderr
    assert {path.name for path in tmp_path.iterdir()} == {"in.fa", "link", "log", "report.html"}
    assert (tmp_path / "in.fa").read_text() == FASTA


STOPPED_IN_MID_RUN = """
import itertools, os, sys
from ggs import cli
from ggs.run.progress import Progress

chunks = itertools.count()

def stopping(*_, **__):
    if next(chunks) >= 20:  # and again while it saves, as `timeout` does
        os.kill(os.getpid(), int(sys.argv[1]))

Progress.show = stopping
cli.main("segment in.fa -o out --checkpoint run.ggs --warmup 0 --draws 5000000".split())
"""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_to_stop_saves_the_run_and_leaves_no_temporaries(number, tmp_path):
    command = [sys.executable, "-c", STOPPED_IN_MID_RUN, str(int(number))]
    assert subprocess.run(command, timeout=100).returncode == 128 + number
    assert {path.name for path in tmp_path.iterdir()} == {"in.fa", "log", "run.ggs"}
    assert ggs.load("run.ggs").log_density.size
