"""The flows that a filter rules out by their addresses go unparsed, and the output stays the same."""

import pytest

from tests.support import CAPTURES, ROOT, run, run_json
from twdissect.capture.files import read_files
from twdissect.capture.records import CaptureCounters, Datagram
from twdissect.engine.pipeline import Output, Pipeline
from twdissect.filter import compile_filter
from twdissect.model.settings import Settings

GAMES = [CAPTURES / f"{name}.pcap" for name in ("full_075", "full_ddnet", "loss_ddnet")]
MOVED = ROOT / "tests" / "data" / "teeworlds" / "verdicts" / "address_changed.pcap.gz"
# A filter that has `time_delta` needs every packet.
IN_FULL = " && (time_delta || frame)"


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
        ("port == 1 && length > time_delta", True),
    ],
)
def test_which_filters_rule_a_flow_out(expression, may_match):
    first = Datagram(1, 0.0, "10.0.0.1", 50000, "10.0.0.2", 8303, b"", 0)
    assert compile_filter(expression).may_match_flow(first) == may_match


def test_most_of_a_game_that_is_ruled_out_is_not_dissected():
    class Quiet(Output):
        needs_hidden_packets = False

    pipeline = Pipeline(Settings(), counters := CaptureCounters(), compile_filter("port == 1"))
    pipeline.run(read_files(GAMES[1:2], counters), [Quiet()])
    assert pipeline.found == 600 and pipeline.context.skipped > 500


def client_ports(*files):
    return {each["sport"] for each in run_json("read", *files) if each["direction"] == "to_server"}


@pytest.mark.parametrize("options", ["--json", "-b -t d", "--flow", "-w -", "-T fields -e time_delta"])
def test_the_output_is_the_same(options):
    wanted = f"port == {max(client_ports(GAMES[1]))}"
    quick, full = (run("read", *GAMES, *options.split(), "-Y", wanted + more) for more in ("", IN_FULL))
    assert (quick.stdout_bytes, quick.stderr) == (full.stdout_bytes, full.stderr) and quick.stdout_bytes


def test_a_note_still_names_the_connection_that_was_ruled_out():
    (noted,) = run_json("read", MOVED, "-Y", "note == other-address")
    assert noted in run_json("read", MOVED, "-Y", f"port == {noted['sport']}")
