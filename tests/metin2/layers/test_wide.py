"""The 16-bit framing. The bytes follow m2dev's structs, as go-metin2-server's frames do."""

import pickle
import random
import subprocess
import sys

import pytest

from tests.support import run_json
from tests.support.metin2 import (
    C,
    S,
    any_cut,
    codes,
    conversation,
    messages,
    moved,
    names,
    notes,
    segments,
    whole,
)
from twdissect.fields.composites import fixed_size
from twdissect.fields.registry import DEFAULT
from twdissect.games.metin2.layers.kinds import GamePacket
from twdissect.games.metin2.layers.wide import tables  # noqa: F401  (registers the layers)

NOISE = random.Random(2).randbytes(500)


def frame(opcode, payload=b""):
    return opcode.to_bytes(2, "little") + (len(payload) + 4).to_bytes(2, "little") + payload


EXCHANGE = [
    (S, frame(8, b"\1") + frame(0xB, NOISE[:68])),
    (C, frame(0xA, NOISE[:64])),
    (S, frame(0xC, NOISE[:72])),
]
LOGIN = [(S, frame(8, b"\2")), (C, frame(0x101, b"ann".ljust(31, b"\0") + b"1234")), (S, frame(8, b"\5"))]
MOVE = frame(0x302, moved()[1:])
MAIN = frame(0x210, b"\x43\x22\1\0\2\0" + b"Ann".ljust(65, b"\0") + bytes(43))


@pytest.mark.parametrize(
    ("kind", "opcode", "size"),
    [
        ("CG", 0x006, 4), ("CG", 0x00A, 68), ("CG", 0x101, 39), ("CG", 0x102, 52), ("CG", 0x201, 77),
        ("CG", 0x301, 19), ("GC", 0x007, 8), ("GC", 0x00B, 72), ("GC", 0x00C, 76), ("GC", 0x105, 492),
        ("GC", 0x205, 38), ("GC", 0x207, 97), ("GC", 0x210, 118), ("GC", 0x214, 1024), ("GC", 0x215, 17),
        ("GC", 0x302, 27), ("GC", 0x510, 7), ("GC", 0x511, 54),
    ],
)  # fmt: skip
def test_sizes(kind, opcode, size):
    assert fixed_size(DEFAULT.table("metin2-16", kind)[opcode]) == size


def test_a_capture_shows_the_key_exchange_and_then_says_how_to_read_on():
    packets = any_cut([*EXCHANGE, (S, NOISE), (C, NOISE)])
    assert names(packets) == ["phase", "key_challenge", "key_response", "key_complete"]
    (fault,) = notes(packets)
    assert (fault.code, "XChaCha20" in fault.finding, "desc.cpp" in fault.text) == ("encrypted", True, True)


def test_plain_text_after_the_key_exchange_is_read():
    packets = any_cut([*EXCHANGE, *LOGIN, (S, MAIN + bytes(2) + MOVE), (C, frame(0x601, b"\0hi\0"))])
    assert (names(packets)[4:], codes(packets)) == (
        ["phase", "login2", "phase", "main_character", "move", "chat"],
        [],
    )
    assert messages(packets)[5].fields == {"login": "ann", "login_key": "***"}
    assert (packets[-1].dialect, packets[-1].header, packets[-1].player) == (
        "metin2-16",
        {"phase": "game"},
        "Ann",
    )


def test_an_unknown_or_changed_packet_keeps_the_framing():
    sent = frame(0xF00, b"new") + frame(0x302, moved()[1:] + b"\7") + frame(0xA10, b"\1\0\0\0") + MOVE
    turns = [*EXCHANGE, *LOGIN, (S, sent)]
    packets = any_cut(turns)
    assert [(each.id, each.name) for each in messages(packets)[-4:]] == [
        (0xF00, "unknown"), (0x302, "move"), (0xA10, "target"), (0x302, "move"),
    ]  # fmt: skip
    assert codes(packets) == ["unknown-message", "layout-mismatch", "malformed", "layout-mismatch"]
    found = conversation(segments(turns)).layouts.values()
    assert [(each.name, each.expected, each.observed) for each in found] == [
        ("move", 27, 28),
        ("target", 9, 8),
    ]


def test_packets_are_found_again_after_a_gap_and_without_the_start():
    packets = any_cut([*EXCHANGE, *LOGIN, (S, 40), (S, (MOVE * 6)[5:])])
    assert (names(packets)[-6:], codes(packets)) == (["unknown"] + ["move"] * 5, ["stream-gap"])
    assert whole(any_cut([(S, (MOVE * 9)[5:])], opens=False, dialect="metin2-16")) == ["move"] * 8


@pytest.mark.parametrize("dialect", ["metin2", "metin2-16"])
def test_pasted_packets(dialect):
    (packet,) = run_json("decode", "--as", dialect, (MOVE + frame(7, b"\1\0\0\0")).hex())
    assert (packet["dialect"], [each["name"] for each in packet["messages"]]) == (
        "metin2-16",
        ["move", "ping"],
    )


def test_another_process_unpickles_every_layer():
    layers = [entry.layer for entry in DEFAULT.entries() if issubclass(entry.layer, GamePacket)]
    code = "import pickle, sys; print(*(each.wire_id for each in pickle.load(sys.stdin.buffer)))"
    shown = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(layers))
    assert [*map(int, shown.split())] == [layer.wire_id for layer in layers]
