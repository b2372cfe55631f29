"""Whole processes, on pipes and terminals."""

import errno
import json
import os
import re
import signal
import subprocess
import threading
from contextlib import closing, suppress
from pathlib import Path
from subprocess import PIPE

import pytest

from tests.support import CAPTURES, COMMAND, run_apart
from twdissect.capture.records import CaptureCounters
from twdissect.cli import progress, terminal
from twdissect.common.compiled import replace
from twdissect.engine.flow import Context
from twdissect.model.settings import Settings

pty = pytest.importorskip("pty", reason="needs a Unix terminal")

LONG, SHORT = CAPTURES / "full_075.pcap", CAPTURES / "wrongpw_065.pcap"


def on_a_terminal(*arguments, exit_code=0, **environment):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": "", "PAGER": "sed s/^/paged:/"} | environment
    with subprocess.Popen(
        [*COMMAND, *arguments], stdin=theirs, stdout=theirs, stderr=theirs, env=environment
    ) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while block := os.read(ours, 65536):
                shown += block
    os.close(ours)
    assert process.returncode == exit_code, shown
    return shown


def test_a_terminal_gets_colour_and_the_pager():
    assert on_a_terminal("read", SHORT).startswith(b"paged:\x1b[")


def test_both_can_be_turned_off():
    assert on_a_terminal("read", SHORT, "--no-pager", NO_COLOR="1").startswith(b"#1  0.000")


def test_a_pager_that_is_not_installed_is_done_without():
    assert b"Wrong password" in on_a_terminal("read", SHORT, PAGER="no-such-pager")


def test_the_pager_keeps_what_came_before_a_fault(tmp_path):
    (tmp_path / "cut.pcap").write_bytes(SHORT.read_bytes()[:-3])
    shown = on_a_terminal(
        "read", tmp_path / "cut.pcap", exit_code=1, TWDISSECT_PAGER="sh -c 'sleep 0.5; cat'"
    )
    assert shown.index(b"password") < shown.index(b"cut short")


def test_leaving_the_pager_ends_the_run_quietly():
    assert on_a_terminal("read", LONG, PAGER="head -1").count(b"\n") == 1


@pytest.mark.parametrize("view", [[], ["--json"]])
def test_a_reader_that_leaves_ends_the_run_quietly(view):
    with subprocess.Popen([*COMMAND, "read", LONG, *view], stdout=PIPE, stderr=PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_pipe_is_shown_as_it_comes_until_ctrl_c():
    with subprocess.Popen([*COMMAND, "read", "-", "--json"], stdin=PIPE, stdout=PIPE, stderr=PIPE) as process:
        process.stdin.write(SHORT.read_bytes())
        process.stdin.flush()
        assert [json.loads(process.stdout.readline())["frame"] for _ in range(4)] == [1, 2, 3, 4]
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read().strip(), process.wait()) == (b"", 130)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("arguments", [["read", SHORT], ["read", LONG, "--json"], ["stats", SHORT]])
def test_a_full_disk_gets_one_line(arguments):
    with Path("/dev/full").open("wb") as full:
        done = subprocess.run([*COMMAND, *arguments], stdout=full, stderr=PIPE)
    assert (done.returncode, done.stderr) == (1, b"twdissect: standard output: no space left on device\n")


@pytest.mark.parametrize(
    "arguments", [["read", LONG], ["stats", LONG], ["explain", "header"], ["export", "chat", LONG]]
)
def test_output_survives_an_ascii_terminal(arguments):
    shown = on_a_terminal(*arguments, "--no-pager", PYTHONIOENCODING="ascii", NO_COLOR="1")
    assert shown.isascii() and b"\\u25" not in shown


@pytest.mark.parametrize(
    "arguments", [["read", SHORT], ["stats", SHORT], ["explain"], ["export", "chat", SHORT]]
)
def test_a_closed_standard_output_gets_one_line(arguments):
    done = subprocess.run([*COMMAND, *arguments], stderr=PIPE, preexec_fn=lambda: os.close(1))
    assert (done.returncode, done.stderr) == (1, b"twdissect: standard output: is closed\n")


def test_with_standard_error_closed_warnings_stay_out_of_the_output():
    command = [*COMMAND, "read", SHORT, "--json", "-Y", "ping"]
    done = subprocess.run(command, stdout=PIPE, preexec_fn=lambda: os.close(2))
    assert (done.returncode, done.stdout) == (0, b"")


def test_on_windows_a_closed_pipe_is_an_invalid_argument(monkeypatch):
    def write():
        with terminal.Terminal().output():
            raise OSError(errno.EINVAL, "Invalid argument")

    with pytest.raises(OSError, match="Invalid"):
        write()
    monkeypatch.setattr("sys.platform", "win32")
    write()


def test_what_a_terminal_lacks_is_spelled_out():
    shown = run_apart("read", LONG, "-Y", "cl_say", env=os.environ | {"PYTHONIOENCODING": "ascii"}).stdout
    assert "|- header" in shown and "gr\\xfc\\xdfe aus K\\xf6ln \\u2713" in shown


def test_json_on_such_a_terminal_reads_back_whole():
    shown = on_a_terminal("read", LONG, "--json", "-Y", "cl_say", "--no-pager", PYTHONIOENCODING="latin-1")
    assert shown.isascii() and "grüße aus Köln ✓" in str([json.loads(line) for line in shown.splitlines()])


def test_a_long_read_gets_a_progress_bar(monkeypatch):
    ours, theirs = pty.openpty()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "SECONDS_BEFORE_SHOWN", 0)
    threads = threading.active_count()
    with open(theirs, "w") as screen:  # noqa: PTH123
        monkeypatch.setattr("sys.stderr", screen)
        with closing(progress.ProgressBar([str(LONG)])) as bar:
            bar.start(Context(Settings(), replace(CaptureCounters(), frames=1234, bytes_read=33000)))
            shown = b""
            while b"1,234 frames" not in shown:
                shown += os.read(ours, 4096)
    os.close(ours)
    assert b"66.3 kB" in shown and threading.active_count() == threads


def test_brief_runs_on_under_its_messages_on_a_narrow_terminal():
    shown = on_a_terminal(
        "read", CAPTURES / "token_padding_075.pcap", "-b", "--no-pager", COLUMNS="80"
    ).decode()
    assert shown.splitlines()[1].lstrip().startswith("\x1b["), "the note keeps its colour"
    assert re.sub("\x1b.*?m", "", shown).splitlines()[:2] == [
        "   1   0.000  :38443 → :8303  0.7  token  [error missing-padding: the request",
        "                                   has 4 of its 512 bytes of token and padding]",
    ]
