"""`twdissect browse` from end to end, in tmux."""

import json
import os
import re
import select
import shlex
import signal
import subprocess
import sys
import time

import pytest

from tests.support import CAPTURES, COMMAND, ROOT, needs, run, run_json
from tests.support.frames import send_udp
from tests.support.teeworlds import game_of

BROWSE = shlex.join([*COMMAND, "browse"])
SAMPLE = shlex.quote(str(CAPTURES / "full_075.pcap"))
PATIENCE = 30  # seconds


class Tmux:
    """A server of the test's own, with one window of 80 by 24."""

    def __init__(self, folder):
        self.folder, self.temporary = folder, folder / "tmp"
        self.temporary.mkdir()

    def __call__(self, *arguments):
        command = ["tmux", "-u", "-f", os.devnull, "-S", "socket", *arguments]
        return subprocess.run(command, cwd=self.folder, capture_output=True, encoding="utf-8").stdout

    def start(self, command):
        places = f"TMPDIR={self.temporary} XDG_CONFIG_HOME={self.folder}"
        script = f"""export {places} PYTHONUTF8=1; unset NO_COLOR; stty -g > before; {command}
            code=$?; stty -g > after; echo "ended with $code"; sleep {PATIENCE}"""
        self("new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", script)

    def wait_for(self, text):
        deadline = time.monotonic() + PATIENCE
        while text not in (screen := self("capture-pane", "-pJ")):
            assert time.monotonic() < deadline, screen
            time.sleep(0.05)
        return screen

    def wait_for_the_end(self, exit_code):
        """And checks that nothing is left behind."""
        screen = self.wait_for("ended with")
        assert f"ended with {exit_code}\n" in screen
        assert self("display", "-p", "#{alternate_on} #{mouse_any_flag} #{cursor_flag}") == "0 0 1\n"
        assert (self.folder / "after").read_text() == (self.folder / "before").read_text()
        assert list(self.temporary.iterdir()) == []
        return screen


@pytest.fixture
def tmux(tmp_path):
    server = Tmux(tmp_path)
    yield server
    server("kill-server")


def test_without_a_terminal_it_points_to_read():
    result = run("browse", CAPTURES / "full_075.pcap", exit_code=2)
    assert "twdissect read" in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize(
    "arguments", [[], ["a.pcap", "-i", "lo"], ["a.pcap", "-f", "udp"], ["a", "-Y", "frme"]]
)
def test_a_bad_command_line_is_one_complaint(arguments):
    assert "terminal" not in run("browse", *arguments, exit_code=2).stderr


def test_it_takes_every_option_of_read():
    from twdissect.cli import main

    of_read, of_browse = (
        {name for each in main.commands[c].params if not getattr(each, "hidden", 0) for name in each.opts}
        for c in ("read", "browse")
    )
    assert of_read <= of_browse


def test_no_other_command_imports_textual():
    command = [sys.executable, "-X", "importtime", "-m", "twdissect", "read", CAPTURES / "wrongpw_065.pcap"]
    imported = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stderr
    assert ("scapy" in imported, "textual" in imported, "twdissect.browser" in imported) == (
        True,
        False,
        False,
    )


@needs("tmux")
def test_a_file_is_filtered_resized_and_left(tmux):
    tmux.start(f"{BROWSE} {SAMPLE} --json --no-pager -w chat.pcap")
    tmux.wait_for("505 packets")
    tmux("send-keys", "/", "sv_chat", "Enter")
    tmux.wait_for("4 of 505 packets")
    tmux("send-keys", "j", "j", "m")
    assert "[bold red]x[/]" in tmux.wait_for("frame 211")
    assert "\x1b[38;5;" in tmux("capture-pane", "-pe")
    tmux("resize-window", "-x", "120", "-y", "40")
    assert "10.77.0.2:51142 ← 10.77.0.1:8303" in tmux.wait_for("weapon")
    tmux("send-keys", "q")
    printed = [line for line in tmux.wait_for_the_end(0).splitlines() if line.startswith("{")]
    assert [json.loads(line)["frame"] for line in printed] == [211]
    assert len(run_json("read", tmux.folder / "chat.pcap", "--as", "0.7")) == 1


@needs("tmux")
def test_a_cut_pipe_shows_what_is_whole_without_colours(tmux):
    tmux.start(f"head -c 3000 {SAMPLE} | NO_COLOR=1 {BROWSE} - 2> errors")
    tmux.wait_for("cut short")
    assert "map_data" in tmux.wait_for("frame 9 ")
    drawn = tmux("capture-pane", "-pe")
    assert "38;5;" not in drawn
    assert re.search(r"\x1b\[(0;)?7m", drawn)  # the cursor, in reverse
    tmux("send-keys", "C-c")
    tmux.wait_for_the_end(1)
    assert (
        (tmux.folder / "errors").read_text().startswith("twdissect: standard input: cut short at byte 3,000")
    )


@needs("tmux")
def test_a_file_that_is_no_capture_gets_one_line(tmux):
    tmux.start(f"{BROWSE} {ROOT / 'LICENSE'}")
    complaint, _ = tmux.wait_for_the_end(1).strip().splitlines()
    assert "LICENSE: is not" in complaint


@needs("tmux")
def test_a_traffic_log_is_followed_and_a_signal_restores_the_terminal(tmux):
    os.mkfifo(tmux.folder / "log")
    tmux.start(f"sh -c 'echo $$ > pid; exec \"$@\"' - {BROWSE} log")
    tmux.wait_for("Waiting for game traffic")
    with (tmux.folder / "log").open("w") as log:
        for each in game_of("full_075")[:6]:
            print(
                each.time,
                "udp",
                f"{each.src}:{each.sport} > {each.dst}:{each.dport}",
                each.payload.hex(),
                file=log,
            )
        log.flush()
        assert "live, following" in tmux.wait_for("frame 6 ")
        os.kill(int((tmux.folder / "pid").read_text()), signal.SIGTERM)
        tmux.wait_for_the_end(128 + signal.SIGTERM)


@needs("tmux")
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_still_saves_the_list(tmux, number):
    tmux.start(f"sh -c 'echo $$ > pid; exec \"$@\"' - {BROWSE} {SAMPLE} -Y sv_chat -w chat.pcap")
    tmux.wait_for("4 of 505 packets")
    os.kill(int((tmux.folder / "pid").read_text()), number)
    tmux.wait_for_the_end(128 + number)
    assert len(run_json("read", tmux.folder / "chat.pcap", "--as", "0.7", "-Y", "sv_chat")) == 4


@needs("tmux")
def test_a_crash_says_where_but_shows_no_value_and_still_saves(tmux):
    (tmux.folder / "broken.py").write_text(
        "from twdissect.browser.keys import COMMANDS\n"
        "def fail(screen, password='hunter' + '2'):\n"
        "    raise KeyError(password)\n"
        "COMMANDS['m'] = fail\n"
        "from twdissect.cli import main\n"
        "main()\n"
    )
    tmux.start(f"{sys.executable} broken.py browse {SAMPLE} -w all.pcap 2> errors")
    tmux.wait_for("505 packets")
    tmux("send-keys", "m")
    tmux.wait_for_the_end(1)
    said = (tmux.folder / "errors").read_text()
    assert all(part in said for part in ("crashed with KeyError", "in fail", "saved 505 frames"))
    assert "hunter2" not in said + tmux("capture-pane", "-pJS-")


@needs("tmux")
def test_it_keeps_its_columns_in_ascii_and_ends_when_the_terminal_is_closed(tmux):
    os.mkfifo(tmux.folder / "alive")
    tmux.start(f"PYTHONIOENCODING=ascii {BROWSE} {SAMPLE} -Y sv_chat -w chat.pcap 3> alive")
    with (tmux.folder / "alive").open() as alive:
        tmux.wait_for("gr??e aus K?ln")
        tmux("kill-server")
        assert select.select([alive], [], [], PATIENCE)[0]  # at the end of the pipe
    assert len(run_json("read", tmux.folder / "chat.pcap", "--as", "0.7", "-Y", "sv_chat")) == 4


@needs("tmux")
def test_an_interface_is_browsed_and_its_packets_are_saved(namespace, tmux):
    tmux.start(f"{BROWSE} -i lo --as 0.7")
    tmux.wait_for("Waiting for game traffic")
    said = next(each for each in game_of("full_075") if each.frame == 152).payload
    send_udp(said, said[:7])
    tmux.wait_for("brb, coffee")
    tmux("send-keys", "g", "m", "w", "live.pcap", "Enter")
    tmux.wait_for("saved 1 frame")
    tmux("send-keys", "q")
    tmux.wait_for_the_end(0)
    assert [each["wire"] for each in run_json("read", tmux.folder / "live.pcap", "-x", "--as", "0.7")] == [
        said.hex()
    ]
