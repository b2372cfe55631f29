"""With no option given, no file is lost, and a signal leaves the output whole."""

import contextlib
import gzip
import io
import json
import os
import pickle
import signal
import subprocess
import sys
import time
from subprocess import PIPE

import pytest
from scapy.layers.inet import TCP

import twdissect
from tests.support import CAPTURES, COMMAND, ROOT, run, run_apart, run_json
from tests.support.frames import ethernet, frame, ipv4, pcap
from twdissect.capture.files import in_time_order
from twdissect.capture.target import Target
from twdissect.cli import main
from twdissect.common import new_files
from twdissect.common.errors import CaptureError

GAME, SHORT = CAPTURES / "full_075.pcap", CAPTURES / "wrongpw_065.pcap"
FORK = ROOT / "docs" / "examples" / "fork" / "server"
KEEP_ALIVE = "udp 192.0.2.7:40000 > 192.0.2.1:8303 040000cf2ede1d00"


def mode(path):
    return path.stat().st_mode & 0o777


def test_a_glob_after_w_does_not_cost_its_first_file(tmp_path):
    files = [tmp_path / name for name in ("a.pcap", "b.pcap")]
    for file in files:
        file.write_bytes(SHORT.read_bytes())
    done = run("read", "--scrub", "-b", "-w", *files, exit_code=1)
    assert (done.stdout, done.stderr) == ("", f"twdissect: {files[0]}: exists already; --force replaces it\n")
    assert files[0].read_bytes() == SHORT.read_bytes()


def test_force_replaces_a_file_by_a_private_one(tmp_path):
    (target := tmp_path / "old.pcap").write_text("old")
    run("read", SHORT, "-w", target, "--force")
    assert run_json("read", target) == run_json("read", SHORT)
    assert (mode(target), [*tmp_path.iterdir()]) == (0o600, [target])


def test_a_loaded_file_stays_even_with_force(tmp_path):
    text = "from twdissect.layers import GameMessage\nclass Hello(GameMessage, id=50): pass\n"
    (mod := tmp_path / "mod.py").write_text(text)
    assert "is also an input" in run_apart("read", SHORT, "--load", mod, "-w", mod, "--force").stderr
    assert mod.read_text() == text


def test_sniff_refuses_before_it_listens(tmp_path):
    (target := tmp_path / "old.pcap").write_text("old")
    assert "exists already" in run("sniff", "-i", "absent0", "-w", target, exit_code=1).stderr


def test_browse_refuses_before_it_takes_the_screen(tmp_path):
    (target := tmp_path / "old.pcap").write_text("old")
    ours, theirs = os.openpty()
    done = subprocess.run(
        [*COMMAND, "browse", SHORT, "-w", target],
        stdout=theirs, stderr=PIPE, env=os.environ | {"TERM": "xterm"}, timeout=60,
    )  # fmt: skip
    os.close(ours), os.close(theirs)
    assert (done.returncode, target.read_text()) == (1, "old") and b"exists already" in done.stderr


def test_a_dangling_link_is_not_followed(tmp_path):
    (tmp_path / "link").symlink_to("absent")
    assert "symbolic link" in run("read", SHORT, "-w", tmp_path / "link", exit_code=1).stderr
    assert [*tmp_path.iterdir()] == [tmp_path / "link"]


def test_devices_and_pipes_need_no_force(tmp_path):
    run("read", SHORT, "-w", os.devnull)
    os.mkfifo(tmp_path / "fifo")
    reader = os.open(tmp_path / "fifo", os.O_RDONLY | os.O_NONBLOCK)
    run("read", SHORT, "-w", tmp_path / "fifo")
    piped = os.read(reader, 65536)
    os.close(reader)
    with (tmp_path / "out").open("wb") as out:
        subprocess.run([*COMMAND, "read", SHORT, "-w", "/dev/stdout"], stdout=out, stderr=PIPE, check=True)
    assert piped == (tmp_path / "out").read_bytes() == run("read", SHORT, "-w", "-").stdout_bytes


def test_a_file_that_appears_meanwhile_stays_and_so_do_the_frames(tmp_path):
    target = Target(tmp_path / "cut.pcap")
    (tmp_path / "cut.pcap").write_text("theirs")
    with pytest.raises(CaptureError, match=r"saved to .*cut_2\.pcap"):
        target.write([b"ours"])
    with pytest.raises(CaptureError, match="file exists"):
        target.open()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "cut.pcap": "theirs",
        "cut_2.pcap": "ours",
    }


def test_a_demo_is_private_and_a_map_is_not(tmp_path):
    (plain := tmp_path / "plain").touch()
    run("export", "demo", GAME, "-o", tmp_path)
    run("export", "maps", GAME, "-o", tmp_path)
    assert {path.suffix: mode(path) for path in tmp_path.iterdir()} == {
        "": mode(plain),
        ".map": mode(plain),
        ".demo": 0o600,
    }


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_under_sudo_a_private_file_is_the_users(tmp_path, monkeypatch):
    monkeypatch.setenv("SUDO_UID", "1234")
    monkeypatch.setenv("SUDO_GID", "1235")
    status = new_files.write_whole(tmp_path / "saved", [b""]).stat()
    assert (status.st_uid, status.st_gid) == (1234, 1235)


@contextlib.contextmanager
def fed(arguments, folder, data=None, **details):
    """A command that has begun to read a whole game from a pipe, which stays open."""
    (folder / "tmp").mkdir()
    environment = os.environ | {"TMPDIR": str(folder / "tmp")}
    with subprocess.Popen(
        [*COMMAND, *arguments], stdin=PIPE, stdout=PIPE, stderr=PIPE, cwd=folder, env=environment, **details
    ) as process:
        process.stdin.write(data or GAME.read_bytes())
        process.stdin.flush()
        while is_unread(process.stdin):
            time.sleep(0.01)
        yield process


def is_unread(pipe):
    import fcntl
    import termios

    return any(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)))


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("arguments", "number"),
    [
        (["read", "-w", "saved.pcap"], signal.SIGTERM),
        (["read", "-w", "saved.pcap"], signal.SIGINT),
        (["export", "demo"], signal.SIGHUP),
        (["export", "chat"], signal.SIGTERM),
        (["stats", "--json"], signal.SIGHUP),
    ],
)
def test_a_signal_gives_what_the_end_of_the_input_would(tmp_path, monkeypatch, arguments, number):
    (ended := tmp_path / "ended").mkdir()
    (signalled := tmp_path / "signalled").mkdir()
    with fed([*arguments, "-"], signalled) as process:
        process.send_signal(number)
        printed = process.stdout.read()
        assert process.wait() == 128 + number
    monkeypatch.chdir(ended)
    expected = run(*arguments, "-", input=GAME.read_bytes()).stdout_bytes
    assert (printed, files_in(signalled)) == (expected, files_in(ended)) != (b"", {})
    assert [*(signalled / "tmp").iterdir()] == []


def test_a_signal_loses_no_packet_that_waits_behind_a_syn(tmp_path):
    syn = ethernet(ipv4(bytes(TCP(flags="S")), protocol=6))
    with fed(["read", "--json", "-"], tmp_path, pcap([frame(), syn, frame(), frame()])) as process:
        process.send_signal(signal.SIGTERM)
        assert [json.loads(line)["frame"] for line in process.stdout] == [1, 3, 4]


def test_under_nohup_a_hang_up_changes_nothing(tmp_path):
    with fed(
        ["stats", "-"], tmp_path, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)
    ) as process:
        process.send_signal(signal.SIGHUP)
        process.communicate()
    assert process.returncode == 0


def test_rotated_files_are_read_in_the_order_of_their_times(tmp_path):
    whole = GAME.read_bytes()
    ends = [24]
    while ends[-1] < len(whole):
        ends.append(ends[-1] + 16 + int.from_bytes(whole[ends[-1] + 8 : ends[-1] + 12], "little"))
    cuts = [*ends[:-1:40], len(whole)]
    for number in range(len(cuts) - 1):
        part = whole[:24] + whole[cuts[number] : cuts[number + 1]]
        (tmp_path / f"game.pcap{number or ''}").write_bytes(gzip.compress(part) if number % 2 else part)
    files = sorted(tmp_path.iterdir())
    assert len(files) > 11
    assert run_json("stats", *files) == run_json("stats", GAME)


def test_a_pipe_keeps_its_place_and_what_has_no_time_comes_last(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"late": f"20 {KEEP_ALIVE}\n", "early": f"10 {KEEP_ALIVE}\n", "empty": ""}.items():
        (tmp_path / name).write_text(text)
    os.mkfifo("fifo")
    assert in_time_order(["empty", "late", "fifo", "early", "-"]) == ["early", "late", "fifo", "empty", "-"]


def test_a_pipe_that_is_out_of_order_is_named(tmp_path):
    (tmp_path / "late").write_text(f"20 {KEEP_ALIVE}\n")
    said = run("read", tmp_path / "late", "-", input=f"10 {KEEP_ALIVE}\n").stderr
    assert "standard input: begins before the input ahead of it" in said
    assert "begins before" not in run("read", "-", tmp_path / "late", input=f"10 {KEEP_ALIVE}\n").stderr


def test_a_file_that_is_cut_short_does_not_cost_the_later_ones(tmp_path):
    (tmp_path / "cut").write_bytes(SHORT.read_bytes()[:-3])
    (tmp_path / "later").write_text(f"4000000000 {KEEP_ALIVE}\n")
    done = run("read", tmp_path / "later", tmp_path / "cut", "--json", exit_code=1)
    assert json.loads(done.stdout.splitlines()[-1])["time"] == 4000000000
    assert "cut: cut short" in done.stderr


def test_saving_to_a_closed_standard_output_gets_one_line():
    done = subprocess.run([*COMMAND, "read", SHORT, "-w", "-"], stderr=PIPE, preexec_fn=lambda: os.close(1))
    assert (done.returncode, done.stderr) == (1, b"twdissect: standard output: is closed\n")


@pytest.mark.parametrize(
    "arguments", [["read", "--json"], ["read"], ["read", "-b"], ["stats", "--json"], ["export", "chat"]]
)
def test_standard_output_may_be_a_string(arguments, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    with contextlib.redirect_stdout(io.StringIO()) as text, pytest.raises(SystemExit, match="0"):
        main([*arguments, str(SHORT)])
    assert text.getvalue().split() == run(*arguments, SHORT).stdout.split() != []


def test_defines_need_headers():
    with pytest.raises(ValueError, match="`headers`"):
        twdissect.read(SHORT, defines=["ENABLE_CHEQUE"])


@pytest.mark.filterwarnings("ignore")
def test_packets_that_were_read_with_headers_unpickle_in_another_process():
    packets = list(twdissect.read(ROOT / "tests/data/metin2/fork_session.pcap.gz", headers=FORK))
    pickled = pickle.dumps(packets)
    assert b"twdissect.fields.layer" in pickled
    code = (
        "import json, pickle, sys, twdissect\n"
        "print(json.dumps([*map(twdissect.as_dict, pickle.load(sys.stdin.buffer))]))"
    )
    done = subprocess.run([sys.executable, "-c", code], input=pickled, stdout=PIPE, check=True, cwd=ROOT)
    assert json.loads(done.stdout) == [*map(twdissect.as_dict, packets)]
