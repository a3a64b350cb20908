"""Errors, signals, pipes and hostile text."""

import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from stream_nb.cli import cli
from stream_nb.cli.output import printable
from tests.cli.support import run
from tests.support.programs import free_port
from tests.support.workers import COMMAND

HOSTILE = "[red]x\x1b]0;title\x07\x9b2J\u202e"


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from stream_nb.cli import cli; cli(['--help'], standalone_mode=False);"
        "sys.exit(' '.join({'numpy', 'numba', 'rich', 'kafka', 'msgspec'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_every_command_has_help():
    for name in cli.list_commands(None):
        assert f"{name} [OPTIONS]" in run(name, "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["classify", "gone.eml"], "no such file or folder: gone.eml"),
        (["learn", "MAIL"], "it has no label: give --label"),
        (["learn", "--label", "phish", "MAIL"], "unknown label 'phish'"),
        (["learn", "--label", "ham", "--weight", "nan", "MAIL"], "weight must be above 0"),
        (["learn", "--model", "oak", "MAIL"], "unknown model 'oak'"),
        (["send", "--labelled", "MAIL"], "it has no label"),
        (["evaluate", "MAIL"], "it has no label"),
        (["evaluate", "MAIL", "--report", "gone/report.html"], "no such file or folder: gone"),
        (["status", "--config", "gone.toml"], "cannot read gone.toml"),
        (["status", "--set", "topics.labeled=a"], "did you mean topics.labelled"),
        (["status", "--state", "MAIL"], ".eml"),
        (["import", "MAIL"], ".eml"),
        (["export", "gone/model.snb"], "gone"),
    ],
)
def test_a_mistake_is_one_line(shell, spam, arguments, cause):
    result = shell(*(spam if word == "MAIL" else word for word in arguments), code=1)
    (line,) = result.stderr.splitlines()
    assert cause in line
    assert not result.stdout


def test_a_missing_broker_is_one_line():
    address = f"127.0.0.1:{free_port()}"
    result = run("topics", "create", "--brokers", address, "--wait", 0, code=1)
    (line,) = result.stderr.splitlines()
    assert address in line


def test_names_and_labels_cannot_drive_the_terminal(shell, tmp_path):
    path = tmp_path / os.fsdecode(HOSTILE.encode() + b"\xff.csv")
    path.write_text(f"text,label\nred {HOSTILE},{HOSTILE}\ngreen,b\n", "utf-8")
    table = (path, "--model", "multinomial", "--encoding", "utf-8")
    commands = [["learn", *table], ["classify", "--explain", *table], ["evaluate", *table]]
    for command in (*commands, ["status"], ["classify", "--json", *table]):
        shown = shell(*command, color=True).output
        assert "[red]x" in shown
        assert not {"\x07", "\x9b", "\u202e" * ("--json" not in command)} & set(shown)
    assert printable("a\nb\x1b é") == "a\\nb\\x1b é"


@pytest.fixture
def long_input(tmp_path):
    (tmp_path / "lines").write_text("some words to classify\n" * 500_000)
    return ["--format", "lines", str(tmp_path / "lines"), "--jobs", "2"]


def test_a_closed_pipe_ends_the_command_quietly(shell, long_input):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [*COMMAND, "classify", "--json", *long_input]
    with subprocess.Popen(command, env=shell.site.environment(), **pipes) as process:
        for _ in range(20_000):
            process.stdout.readline()
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
        assert process.wait() == 1


def test_a_terminal_gets_a_progress_bar_and_ctrl_c_is_clean(shell, long_input):
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [*COMMAND, "learn", "--label", "ham", *long_input],
        env=shell.site.environment() | {"TERM": "xterm"},
        stderr=theirs,
        start_new_session=True,
    ) as process:
        os.close(theirs)
        shown = b""
        while b"%" not in shown:
            shown += os.read(ours, 4096)
        os.killpg(process.pid, signal.SIGINT)
        with suppress(OSError):  # How a terminal says that no process has it open.
            while more := os.read(ours, 4096):
                shown += more
    os.close(ours)
    assert process.returncode == 130
    assert b"Learning" in shown
    assert b"Stopped early" in shown
    assert b"Traceback" not in shown
