"""The sequence byte: whether there is one, and whether it is right."""

import pytest

from tests.support.metin2 import (
    MOVES,
    PONG,
    C,
    S,
    any_cut,
    codes,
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
from tests.support.pipeline import dissect
from twdissect.capture.records import IDLE, CaptureCounters
from twdissect.games.metin2.crypto.series import series
from twdissect.model.settings import Settings


def sequences(packets):
    return [each.sequence for each in messages(packets, "CG")][1:]


@pytest.mark.parametrize(
    ("mark", "wanted"),
    [
        (lambda index: series()[index : index + 1], list(series()[:9])),
        (lambda index: b"", [None] * 9),
        (lambda index: b"\0", [None] * 9),
        (lambda index: bytes([200 + index]), list(range(200, 209))),
        (lambda index: bytes([2 + index]), list(range(2, 11))),
    ],
    ids=["classic", "absent", "zero", "foreign", "foreign like opcodes"],
)
@pytest.mark.parametrize("waits", [True, False])
def test_the_sequence_byte_is_detected(mark, wanted, waits):
    rest = b"".join(each + mark(index) for index, each in enumerate(MOVES, 1))
    packets = any_cut([*in_game(mark(0))[: None if waits else -1], (C, rest)])
    assert (sequences(packets), codes(packets)) == (wanted, [])
    assert next(packet.frame for packet in packets if "login2" in names([packet])) == 6


def test_the_series_wraps():
    packets = talk([*in_game(), (C, marked([b"\x0a"] * 32800))])
    assert (len(messages(packets, "CG")), codes(packets)) == (32802, [])


@pytest.mark.parametrize(
    "rest",
    [
        marked(MOVES[:2]) + MOVES[2] + b"\x11" + marked(MOVES, 4),
        marked(MOVES[:2]) + marked(MOVES, 4),
        marked(MOVES[:2]) + marked(MOVES, 2),
    ],
    ids=["wrong", "skipped", "repeated"],
)
def test_one_fault_in_the_series_is_one_note(rest):
    (fault,) = notes(any_cut([*in_game(), (C, rest)]))
    assert (fault.code, fault.field, fault.message.name) == ("sequence-mismatch", "sequence", "player_move")
    assert fault.finding.endswith("where the classic series has 0xcf (207)")


def test_a_pong_has_a_sequence_byte_only_if_the_expected_one_follows():
    packets = any_cut([*in_game(), (C, PONG), (S, moved()), (C, marked([move(), PONG, move()])), (C, PONG)])
    assert (sequences(packets), codes(packets)) == ([0xAF, None, 0xCA, 0x8A, 0xCF, None], [])
    assert [packet.frame for packet in packets] == list(range(3, 12))


def test_an_opcode_after_a_pong_that_equals_the_expected_entry():
    count = series().index(7) - 1
    packets = any_cut([*in_game(), (C, marked([b"\x0a"] * count) + PONG + marked(MOVES, count + 1))])
    assert (names(packets)[-9:], codes(packets)) == (["pong"] + ["player_move"] * 8, [])


def test_a_live_view_does_not_wait_for_what_follows_a_pong(monkeypatch):
    monkeypatch.setattr("twdissect.engine.order.LONGEST_HOLD_SECONDS", -1)
    shown = dissect([*segments([*in_game(), (C, PONG)], closes=0), IDLE, IDLE], Settings(), CaptureCounters())
    list(iter(shown.__next__, IDLE))  # the hold starts when the source is first idle
    assert names(list(iter(shown.__next__, IDLE)))[-1] == "pong"
