"""A game whose content no output reads is only skimmed, and the output stays the same."""

import pytest

from tests.support import CAPTURES, ROOT, run, run_json
from twdissect.capture.files import read_files
from twdissect.capture.records import CaptureCounters
from twdissect.engine.pipeline import Needs, Output, Pipeline
from twdissect.filter import compile_filter
from twdissect.model.records import Packet
from twdissect.model.settings import Settings

GAMES = [CAPTURES / f"{name}.pcap" for name in ("full_075", "full_ddnet", "loss_ddnet")]
MOVED = ROOT / "tests" / "data" / "teeworlds" / "verdicts" / "address_changed.pcap.gz"
# --fail-on reads the notes of every packet.
IN_FULL = ("--fail-on", "error")


@pytest.mark.parametrize(
    ("expression", "may_match"),
    [
        ("udp.port == 1", False),
        ("tcp.port == 8303", False),
        ("sport == 8303", True),
        ("!(addr == 10.0.0.0/8)", False),
        ("(port == 1 && cl_say) || (ip.src == 10.0.0.9 && input)", False),
        ("port == 1 || cl_say", True),
        ("!(port == 8303 && cl_say)", True),
        ("port == 1 ^^ cl_say", True),
        ("sport == length", True),
        ("sport == dport", False),
        ("tcp", False),
        ("port == 8303 ^^ udp", False),
        ("!(port == 8303 || cl_say)", False),
        ("port == 1 && length > time_delta", False),
    ],
)
def test_which_filters_rule_a_flow_out(expression, may_match):
    first = Packet(1, 0.0, "10.0.0.1", 50000, "10.0.0.2", 8303, 0, "teeworlds", "0.7", {}, b"")
    assert compile_filter(expression).rules_out_flow(first) != may_match


@pytest.mark.parametrize(
    ("needs", "expression", "is_skimmed"),
    [
        (Needs.SHOWN_CONTENT, "port == 1", True),
        (Needs.SHOWN_CONTENT, "frame == 0", False),
        (Needs.ENVELOPES, "frame == 0", True),
        (Needs.ENVELOPES, "frame contains 00", False),
        (Needs.ENVELOPES, "player == x", False),
        (Needs.ALL_CONTENT, "port == 1", False),
    ],
)
def test_which_runs_skim(needs, expression, is_skimmed):
    kinds = set()

    class Collector(Output):
        def write(self, packets, shown):
            kinds.update(message.kind for packet in packets for message in packet.messages)

    output = Collector()
    output.needs = needs
    pipeline = Pipeline(Settings(), counters := CaptureCounters(), compile_filter(expression))
    pipeline.run(read_files(GAMES[1:2], counters), [output])
    assert pipeline.found == 600 and ("system" not in kinds) == is_skimmed


def client_ports(*files):
    return {each["sport"] for each in run_json("read", *files) if each["direction"] == "to_server"}


def assert_the_same_as_in_full(*arguments):
    quick, full = (run("read", *arguments, *more, exit_code=None) for more in ((), IN_FULL))
    assert (quick.stdout_bytes, quick.stderr) == (full.stdout_bytes, full.stderr) and quick.stdout_bytes


@pytest.mark.parametrize("options", ["--json", "-b -t d", "--flow", "-w -", "-T fields -e time_delta"])
def test_a_filter_on_ports_shows_the_same(options):
    assert_the_same_as_in_full(*GAMES, *options.split(), "-Y", f"port == {max(client_ports(GAMES[1]))}")


@pytest.mark.parametrize(
    "options", ["-w -", "-T fields -e frame -e length -e connection -e dialect -e direction"]
)
def test_envelopes_are_the_same(options):
    assert_the_same_as_in_full(*GAMES, MOVED, CAPTURES / "metin2_xtea_session.pcap", *options.split())


def test_a_note_still_names_the_connection_that_was_ruled_out():
    (noted,) = run_json("read", MOVED, "-Y", "note == other-address")
    assert noted in run_json("read", MOVED, "-Y", f"port == {noted['sport']}")
