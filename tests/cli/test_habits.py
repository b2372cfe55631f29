"""What tshark's and tcpdump's users type works, or is answered with what to type."""

import csv
import io
import subprocess
import sys

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether
from scapy.utils import EDecimal, wrpcap

from tests.support import CAPTURES, needs, run, run_json
from twdissect.cli import main
from twdissect.cli.sniff import sniff
from twdissect.layers import Chunk07, ClSay, Header07

GAME, SHORT = CAPTURES / "full_075.pcap", CAPTURES / "wrongpw_065.pcap"
SHARED_FIELDS = (
    "frame.number frame.time frame.time_epoch ip.src ip.addr ipv6.dst udp.port udp.srcport tcp.port"
)


def columns(names):
    return ["-T", "fields", *(word for name in names.split() for word in ("-e", name))]


def chat_capture(path, *texts):
    frames = []
    for number, text in enumerate(texts, 1):
        network = (
            IPv6(src="2001:db8::1", dst="::ffff:1.2.3.4")
            if text == "6"
            else IP(src="10.0.0.2", dst="10.0.0.1")
        )
        say = Header07(token=7) / Chunk07(sequence=number) / ClSay(message=text)
        frames.append(Ether(src="2:0:0:0:0:1", dst="2:0:0:0:0:2") / network / UDP(sport=50000) / say)
        frames[-1].time = EDecimal(f"179880000{number}.{'999999999' if number == 1 else '120000'}")
    wrpcap(str(path), frames, nano=True)
    return path


@needs("tshark")
@pytest.mark.parametrize(
    "layout",
    [
        "",
        "header=y separator=, quote=d aggregator=/s bom=y",
        "separator=/s quote=s occurrence=l",
        "occurrence=f",
    ],
)
def test_fields_are_tsharks_byte_for_byte(layout, tmp_path):
    path = chat_capture(tmp_path / "a.pcap", "a", "b", "6")
    words = ["-r", str(path), "-n", "-l", *columns(SHARED_FIELDS), *(f"-E{each}" for each in layout.split())]
    theirs = subprocess.run(["tshark", *words], capture_output=True, check=True).stdout
    assert theirs.count(b".999999999") == 2
    assert run(*words).stdout_bytes == theirs


def test_fields_have_the_values_of_the_json():
    shown = run(
        "-r", GAME, "-Y", "cl_say", *columns("frame.number cl_say.message cl_say header.flags")
    ).stdout
    expected = [
        [str(packet["frame"]), message["fields"]["message"], "cl_say", ",".join(packet["header"]["flags"])]
        for packet in run_json("read", GAME, "-Y", "cl_say")
        for message in packet["messages"]
        if message["name"] == "cl_say"
    ]
    assert [line.split("\t") for line in shown.splitlines()] == expected != []


def test_times_also_count_the_packets_that_the_filter_hides():
    first, second, third, _ = (packet["time"] for packet in run_json("read", SHORT))
    shown = run(SHORT, "-Y", "frame == 3", *columns("time time_relative time_delta vital")).stdout
    assert shown == f"{third:.6f}\t{third - first:.6f}\t{third - second:.6f}\t1\n"


def test_a_header_stands_even_over_no_rows():
    assert run(SHORT, "--port", 1, *columns("frame name"), "-E", "header=y").stdout == "frame\tname\n"


def test_text_from_the_wire_stays_text(tmp_path):
    path = chat_capture(tmp_path / "a.pcap", "a\tb\nc\x1b[2J", "=1+1", 'x,=2 "y"', '"=3"', "grüß, -1")
    expected = [r"a\tb\nc\x1b[2J", "'=1+1", 'x,=2 "y"', '\'"=3"', "grüß, -1"]
    assert run(path, *columns("cl_say.message")).stdout.splitlines() == expected
    for quote in "nd":
        table = run(path, *columns("cl_say.message"), "-Eseparator=,", f"-Equote={quote}").stdout
        assert list(csv.reader(io.StringIO(table))) == [[each] for each in expected]


def test_fields_mask_secrets():
    words = [SHORT, "-Y", "info", *columns("info.password")]
    assert run(*words).stdout == "***\n" != run(*words, "--show-secrets").stdout


@pytest.mark.parametrize("words", [[SHORT], ["-r", SHORT], ["-nnlr", SHORT], ["read", "-r", SHORT], ["read"]])
def test_ways_to_name_a_capture(words):
    assert run(*words, "-b", input=SHORT.read_bytes()).stdout == run("read", SHORT, "-b").stdout != ""


def test_interfaces_are_listed_at_the_top():
    assert run("-D").stdout == run("sniff", "-D").stdout != ""


def test_a_capture_filter_may_end_the_line(namespace):
    assert "listening on lo" in run("-npi", "lo", "--duration", 0, "udp", "port", 8303).stderr
    assert "udp port x" in run("sniff", "-i", "lo", "--duration", 0, "udp", "port", "x", exit_code=1).stderr


@pytest.mark.parametrize(("size", "megabytes"), [("10k", 0.01024), ("2M", 2.097152), ("1.5", 1.5)])
def test_a_file_size_has_tcpdumps_units(size, megabytes):
    assert sniff.make_context("sniff", ["-C", size]).params["megabytes"] == pytest.approx(megabytes)


def test_the_day_of_the_year():
    assert " 2026/359 " in run(GAME, "-c", 1, "-b", "-t", "udoy").stdout
    assert " 2026/35" in run(GAME, "-c", 1, "-b", "-t", "adoy").stdout


def test_stats_takes_a_time_format():
    assert "from 2026-12-25 " in run("stats", "-t", "ud", "-r", SHORT).stdout


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("-r F -T json", "write --json"),
        ("-r F -T ek", "write --json"),
        ("-r F -z io,stat,1", "twdissect stats FILE"),
        ("-r F -q", "twdissect stats FILE"),
        ("-r F -d udp.port==1,teeworlds", "--as NAME"),
        ("-r F -O teeworlds", "-T fields"),
        ("-r F -R sv_chat", "write -Y"),
        ("-r F -F pcap", "editcap"),
        ("read F -f udp", "with -Y"),
        ("sniff -a duration:5", "--duration"),
        ("sniff -s 0", "leave -s out"),
        ("sniff -C 10x", "500k"),
        ("-i none -b filesize:10", "-C MB"),
        ("-i none -f udp tcp", "once"),
        ("export chat F -o chat.csv", "> FILE.csv"),
        ("export chat F --json", "twdissect read FILE --json -Y"),
        ("F -Y ddnet", "write dialect == ddnet"),
        ("F -Y udp~x", "udp && frame matches"),
        ("F -T fields", "-e"),
        ("F -e frame", "-T fields"),
        ("F -T fields -e frame -b", "two views"),
        ("F -T fields -e frame -E quote=x", "quote=d|s|n"),
        ("F -T fields -e cl_say.mesage", "did you mean message?"),
        ("F -T fields -e udp.payload", "--json -x"),
        ("F -T fields -e frame.len", "write length"),
    ],
)
def test_the_rest_is_answered_with_what_to_type(line, advice):
    done = run(*(SHORT if word == "F" else word for word in line.split()), exit_code=2)
    assert advice in done.stderr and done.stdout == ""


@pytest.mark.parametrize("command", ["read", "stats", "export chat"])
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["udp", "port", "8303"], "udp: no such file; filter a file with -Y"),
        (["absent.pcap"], "absent.pcap: no such file"),
        ([CAPTURES], "is a directory"),
        ([CAPTURES / "README.md"], "README.md: is n"),
    ],
)
def test_every_input_is_checked_before_anything_is_printed(command, words, cause):
    done = run(*command.split(), GAME, *words, exit_code=1)
    assert cause in done.stderr and done.stdout == ""


@pytest.mark.parametrize("command", ["read", "stats", "export chat"])
def test_the_other_games_name_gets_its_hint(command):
    assert "did you mean sv_chat" in run(*command.split(), SHORT, "-Y", "chat").stderr


def test_an_option_before_the_command_is_named():
    assert "the command comes before" in run("--json", "stats", SHORT, exit_code=1).stderr


def test_on_windows_paths_are_expanded_and_filters_are_not(monkeypatch, capfd):
    expression = 'frame == 1 && !(frame contains "$$ %HOME% ~")'
    words = ["read", str(CAPTURES / "wrongpw*.pcap"), "--json", "-Y", expression]
    expected = run(*words[:1], SHORT, *words[2:]).stdout
    monkeypatch.setattr(sys, "argv", ["twdissect", *words])
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(SystemExit, match="0"):
        main()
    assert capfd.readouterr().out == expected != ""
