"""Finding the packets again after the framing is lost."""

import random

import pytest
from scapy.utils import wrpcap

from tests.support import run, run_json
from tests.support.metin2 import (
    MOVED,
    MOVES,
    PONG,
    C,
    S,
    any_cut,
    codes,
    conversation,
    frames,
    in_game,
    marked,
    messages,
    move,
    moved,
    names,
    notes,
    segments,
    talk,
)
from twdissect.common.compiled import IS_COMPILED
from twdissect.games.metin2.layers import gc
from twdissect.games.metin2.stream import search, trial

CHATS = [bytes(gc.Chat(message=f"Ann : line {number}")) for number in range(8)]


def test_a_packet_that_is_too_long_is_named_and_decoding_resumes():
    target = bytes(gc.Target(vid=74307, hp_percent=50)) + b"\xde\xad\xbe"
    packets = any_cut([*in_game(), (S, moved() + target + MOVED)])
    assert names(packets, "GC")[4:] == ["move", "target", "unknown"] + ["move"] * 8
    (fault,) = notes(packets)
    assert (fault.code, fault.message.id, fault.message.fields) == (
        "unknown-message",
        0xDE,
        {"data": "deadbe"},
    )
    for clue in "0xde", "offset 49", "target (63, 6 bytes at offset 43)", "move (3, 24 bytes at offset 19)":
        assert clue in fault.text
    assert conversation(segments([*in_game(), (S, moved() + target + MOVED)])).ending == (
        "The GC stream lost its framing at offset 49, and the client closed the connection."
    )


def test_the_series_is_found_again_after_an_unknown_client_packet():
    packets = any_cut([*in_game(), (C, marked([move(), b"\xde\x01\x02", *MOVES]) + MOVES[0] + b"\x11")])
    assert names(packets, "CG")[2:] == ["player_move", "unknown"] + ["player_move"] * 9
    assert codes(packets) == ["unknown-message", "sequence-mismatch"]


@pytest.mark.parametrize("bad", ["04 0200", "04 0000", "d2 ffffffff", "d2 00000070", "64 ffffffff"])
def test_an_impossible_size(bad):
    packets = any_cut([*in_game(), (S, bytes.fromhex(bad) + MOVED)])
    assert (names(packets, "GC")[4:], codes(packets)) == (["unknown"] + ["move"] * 8, ["malformed"])


def test_decoding_resumes_on_packets_with_unusual_numbers():
    odd = bytes(gc.CharacterDel(vid=0xDEDEDEDE))
    assert names(any_cut([*in_game(), (S, b"\xde" + odd * 20)]))[-21:] == ["unknown"] + ["character_del"] * 20


def test_endless_garbage_is_shown_in_bounded_pieces_each_with_a_note():
    packets = talk([*in_game(), *[(S, b"\xde" * 1000)] * 10, (S, MOVED)])
    sizes = [each.size for each in messages(packets) if each.name == "unknown"]
    assert (sum(sizes), max(sizes), codes(packets)) == (10_000, search.MAX_SKIPPED, ["unknown-message"] * 3)


@pytest.mark.parametrize(
    "garbage", [random.Random(1).randbytes(3000), b"\x4c\x4c\xde" * 1000], ids=["noise", "long"]
)
def test_the_search_backs_off_in_long_garbage_and_still_finds_its_end(monkeypatch, garbage):
    tried, judge = [], trial.plausibility
    monkeypatch.setattr(
        trial, "plausibility", lambda layer, data, **rest: tried.append(1) or judge(layer, data, **rest)
    )
    packets = talk([*in_game(), (S, b"\xde"), *[(S, garbage)] * 100, (S, MOVED * 100)])
    assert names(packets)[-400:] == ["move"] * 400
    assert tried or IS_COMPILED  # compiled calls cannot be counted
    assert len(tried) < search.EFFORT_IN_ADVANCE + 300_000 // search.BYTES_PER_EFFORT


def test_a_stream_that_loses_its_framing_all_the_time_is_searched_in_full():
    lost = b"\xde" + bytes(range(1, 60))
    assert names(talk([*in_game(), *[(S, lost + MOVED)] * 150])).count("move") == 8 * 150


def test_packets_are_uncertain_until_one_bears_their_place_out():
    small = [bytes(gc.Channel(channel=1)), bytes(gc.Ping())]
    found = messages(any_cut([*in_game(), (S, 40), (S, b"".join(small) + MOVED)]), "GC")[4:8]
    assert [(each.name, each.uncertain) for each in found] == [
        ("channel", True), ("ping", True), ("move", None), ("move", None),
    ]  # fmt: skip


def test_an_uncertain_line_of_chat_is_not_exported(tmp_path):
    lines = [
        gc.Chat(message=b"!"),
        gc.Ping(),
        *(gc.Chat(message=f"Ann : line {n}") for n in range(3)),
    ]
    wrpcap(str(tmp_path / "gap.pcap"), frames([*in_game(), (S, 40), (S, b"".join(map(bytes, lines)))]))
    shown = [m for p in run_json("read", tmp_path / "gap.pcap") for m in p["messages"] if m["name"] == "chat"]
    assert [each.get("uncertain") for each in shown] == [True, None, None, None]
    exported = run("export", "chat", tmp_path / "gap.pcap").stdout
    assert (exported.count("line "), "!" in exported) == (3, False)


@pytest.mark.parametrize("dialect", ["metin2", "metin2-gg", "metin2-db", "metin2-16"])
@pytest.mark.parametrize("opens", [True, False])
def test_damage_never_raises_loses_no_byte_and_reads_the_same_however_it_is_cut(dialect, opens):
    chance = random.Random(f"{dialect}{opens}")
    for _ in range(12):
        turns = in_game() if opens and dialect == "metin2" else []
        for side, sent in (C, marked([*MOVES[:4], PONG, *MOVES[:3]])), (S, MOVED):
            data = bytearray(sent)
            for _ in range(chance.randint(1, 4)):
                at = chance.randrange(len(data))
                data[at : at + chance.randint(0, 9)] = chance.randbytes(chance.choice([0, 1, 3, 40]))
            turns.append((side, bytes(data) + b"\xde"))
        packets = any_cut(turns, opens=opens, dialect=dialect)
        for side, way in (C, "to_server"), (S, "to_client"):
            own = [packet for packet in packets if packet.direction == way]
            groups = [each for packet in own for each in (packet.head, *(m.parts for m in packet.messages))]
            shown = b"".join(part.data for parts in groups for part in parts)
            sent = b"".join(data for who, data in turns if who == side)
            is_taken_for_ciphertext = not (opens or shown) and "encrypted" in codes(packets)
            assert shown == sent or is_taken_for_ciphertext


def test_two_lines_of_chat_are_enough_to_resume():
    packets = any_cut([*in_game(), (S, b"\xee".join(b"".join(CHATS[at : at + 2]) for at in (0, 2, 4)))])
    assert names(packets).count("chat") == 6


def test_the_place_where_decoding_resumes_is_marked():
    first, *others = messages(talk([*in_game(), (S, b"\xee" + MOVED)]))[-8:]
    assert "resumes here" in first.remarks["opcode"]
    assert not any(each.remarks for each in others)
    assert "resumes here" in run("decode", "--as", "metin2", (b"\xee" + MOVED).hex()).stdout
