import sys
from types import SimpleNamespace

import pytest

import twdissect
from tests.support import CAPTURES, run, run_json
from tests.support.frames import CLOSE, DATA


@pytest.mark.parametrize(("options", "expected"), [([], [1, 2]), (["--together"], [1, 1])])
def test_packets_are_one_connection_only_when_asked(options, expected):
    pasted = (DATA / "snapshot_and_delta.txt").read_bytes()
    packets = run_json("decode", "--as", "0.7", "--to", "client", *options, input=pasted)
    assert [packet["connection"] for packet in packets] == expected


def test_a_skipped_prefix_is_named_on_standard_error():
    result = run("decode", "--brief", "12:30:45", "net:", *CLOSE.hex(" ").split())
    assert "close" in result.stdout
    assert result.stderr == "twdissect: line 1: the text up to 'net:' was skipped as a log's prefix\n"


@pytest.mark.parametrize(("platform", "keys"), [("linux", "Ctrl-D"), ("win32", "Ctrl-Z")])
def test_the_hint_names_the_systems_end_of_input(monkeypatch, platform, keys):
    system = SimpleNamespace(platform=platform, stdin=None)
    monkeypatch.setattr(sys.modules["twdissect.cli.decode"], "sys", system)
    assert keys in run("decode", exit_code=1).stderr


def together(payloads, *options):
    return run_json("decode", "--together", *options, input="\n".join(each.hex() for each in payloads))


@pytest.mark.parametrize("name", ["wrongpw_065", "full_075", "full_ddnet", "loss_ddnet", "token_padding_075"])
def test_together_has_the_captures_directions_or_leaves_them_open(name):
    real = [packet for packet in twdissect.read(CAPTURES / f"{name}.pcap") if not packet.is_browsing]
    real = [packet for packet in real if packet.connection == real[-1].connection]
    pasted = together(packet.wire for packet in real)
    for found, truth in zip(pasted, real, strict=True):
        assert found["direction"] in (truth.direction, None)
        faults = {note["code"] for note in found["notes"] if note["severity"] != "info"}
        assert faults <= {note.code for note in truth.notes}
    assert pasted[-1]["direction"] == real[-1].direction


def test_together_leaves_open_what_either_side_may_have_sent():
    close = bytes.fromhex("040a00cf2ede1d04")
    assert [each["direction"] for each in together([close, close])] == [None, None]
    assert together([close], "--to", "client")[0]["direction"] == "to_client"
    assert "client ? server" in run("decode", "--together", "-b", close.hex()).stdout
