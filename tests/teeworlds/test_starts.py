"""Pasted bytes that begin at a chunk or a message, or are several packets of one connection."""

import pytest

from tests.support import run, run_json
from tests.support.teeworlds import FULL, bare, check_parts, codes, each_dialect, faults, packets

INFO = "03" + b"0.6 626fce9a778df4d4\0\0".hex()
SNAPSHOT = "00000111223344 0010 113233ac040a0001000400a401880300".replace(" ", "")
DELTA = "00000111223344 000e 113402b1040800010004000500 00".replace(" ", "")


def test_a_bare_message_is_read_with_the_option_that_its_note_names():
    assert "With --start message, these bytes are info" in str(run_json("decode", INFO)[0]["notes"])
    [packet] = run_json("decode", "--start", "message", INFO)
    assert (packet["dialect"], packet["direction"], packet["length"]) == ("0.6.4", "to_server", 23)
    assert packet["messages"][0]["fields"] == {"version": "0.6 626fce9a778df4d4", "password": ""}


def test_bytes_too_few_for_a_header_get_the_advice_too():
    assert "With --start message, these bytes are ready" in run("decode", "1d").stderr


def test_a_bare_message_keeps_its_password_masked():
    info = "03" + b"0.6 626fce9a778df4d4\0SEKRET\0".hex()
    for options in ([], ["--start", "message"], ["--start", "chunk"]):
        assert "SEKRET" not in run("decode", "--json", info, *options).stdout


@each_dialect
def test_every_chunk_and_message_of_a_game_is_read_alone(dialect):
    for packet in packets(FULL[dialect])[:60]:
        if packet.messages and packet.messages[0].vital is not None:
            chunks = b"".join(part.data for message in packet.messages for part in message.parts)
            alone = bare(chunks, dialect=dialect, start="chunk")
            check_parts(alone)
            assert [each.fields for each in alone.messages] == [each.fields for each in packet.messages]
            first = packet.messages[0]
            data = b"".join(part.data for part in first.parts)[2 + first.vital :]
            alone = bare(data, dialect=dialect, start="message")
            check_parts(alone)
            assert (alone.messages[0].fields, alone.direction) == (first.fields, packet.direction)
            assert faults([alone]) == []


@pytest.mark.parametrize("start", ["chunk", "message"])
@pytest.mark.parametrize(
    "data", [b"\x40", b"\xff" * 5, b"\x03" * 1100, b"\x00" * 5000, b"\x41\x05\x01\x03ab"]
)
@pytest.mark.parametrize("dialect", [None, "0.6.5", "ddnet", "0.7"])
def test_damaged_bytes_are_all_shown_with_a_note(start, data, dialect):
    packet = bare(data, start=start, dialect=dialect)
    check_parts(packet)
    assert packet.wire == data
    assert codes([packet], "warning", "error")


@pytest.mark.parametrize("options", [[], ["--as", "0.7", "--to", "client"]])
@pytest.mark.parametrize("order", [1, -1])
def test_together_a_delta_finds_its_base(options, order):
    assert run("decode", "--together", *options, *[SNAPSHOT, DELTA][::order]).stdout.count("CRC ok") == 2


def test_apart_the_note_names_the_option():
    [note] = run_json("decode", SNAPSHOT, DELTA)[1]["notes"]
    assert note["code"] == "snapshot-base-missing" and "--together" in note["text"]


@each_dialect
def test_together_each_packet_has_its_own_direction(dialect):
    game = [each for each in packets(FULL[dialect])[:40] if each.connection == 1 and each.messages]
    found = run_json("decode", "--together", input="\n\n".join(each.wire.hex() for each in game))
    assert [(each["dialect"], each["direction"]) for each in found] == [
        (dialect, each.direction) for each in game
    ]
    assert [note for each in found for note in each["notes"] if note["severity"] != "info"] == []
