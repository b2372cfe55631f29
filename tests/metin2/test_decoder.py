"""Made-up connections: segments, padding, text, and the links between cores."""

import pytest

from tests.support.metin2 import (
    GREETING,
    MOVES,
    C,
    S,
    any_cut,
    codes,
    in_game,
    marked,
    messages,
    moved,
    names,
    notes,
    talk,
)
from twdissect.games.metin2.layers import cg, dg, gc, gd, gg


def test_thirty_chats_in_one_segment_and_one_packet_over_four():
    chats = [cg.Chat(message=f"line {number}") for number in range(30)]
    points = bytes(gc.Points())
    packets = any_cut(
        [*in_game(), (C, marked(chats)), *((S, points[at : at + 300]) for at in range(0, 1021, 300))]
    )
    assert [each.fields["message"] for each in packets[-2].messages] == [f"line {n}" for n in range(30)]
    assert (names(packets[-1:]), packets[-1].length) == (["points"], 121)


def test_zeros_between_packets_are_padding():
    packets = any_cut([*in_game(), (S, bytes(3) + moved() + bytes(31) + moved()), (C, b"\0" + marked(MOVES))])
    assert (names(packets, "GC")[-3:], codes(packets)) == (["phase", "move", "move"], [])


def test_a_length_that_disagrees_with_the_fields_keeps_the_frame():
    packets = any_cut([*in_game(), (S, bytes.fromhex("26 0500 00 00" + "26 0500 04 09") + moved())])
    assert (names(packets)[-3:], codes(packets)) == (
        ["shop", "shop", "move"],
        ["malformed", "layout-mismatch"],
    )
    assert messages(packets)[-2].fields == {"sub": "ok", "extra": "09"}


def test_an_admin_line_is_masked_and_a_stray_at_sign_is_not_one():
    packets = any_cut([(S, GREETING), (C, b"@SHOWMETHEMONEY\n")])
    assert (names(packets)[-1], messages(packets)[-1].fields) == ("admin_command", {"text": "***"})
    packets = any_cut([*in_game(), (C, b"@" + marked(MOVES))])
    assert (names(packets, "CG")[2:], codes(packets)) == (["unknown"] + ["player_move"] * 8, ["malformed"])


@pytest.mark.parametrize(("encoding", "text"), [("cp1250", "Zażółć"), ("cp949", "안녕"), ("utf-8", "żółw")])
def test_encodings(encoding, text):
    turns = [*in_game(), (S, gc.Chat(message=text.encode(encoding)))]
    assert messages(talk(turns, encoding=encoding))[-1].fields["message"] == text
    wrong = messages(talk(turns, encoding="ascii"))[-1].fields
    assert "\ufffd" in wrong["message"]
    assert wrong["message_hex"] == text.encode(encoding).hex()


def test_garbage_after_text_is_not_shown():
    sent = [cg.ChangeName(name_=b"Ann\0\x81junk"), cg.PlayerDestroy(code=b"1234567\x81")]
    found = messages(talk([*in_game(), (C, marked(sent))], show_secrets=True))[-2:]
    assert [each.fields for each in found] == [{"slot": 0, "name": "Ann"}, {"slot": 0, "code": "1234567"}]


def test_between_game_cores():
    sent = [
        gg.Login(name_="Ann", pid=7, empire="blue", map=41, channel=1),
        gg.Setup(port=13002, channel=1),
        gg.Relay(name_="Ann", data=bytes(gc.Whisper(sender="Bo", message="hi"))),
        gg.Guild(sub=0, guild=3, text="hello"),
        gg.Guild(sub=1, guild=3, value=-2),
    ]
    notice = bytes.fromhex("04 03000000 686900" + "05")
    packets = any_cut([*((C, each) for each in sent), (S, notice)], dialect="metin2-gg")
    assert [(each.kind, each.name, each.size) for each in messages(packets)] == [
        ("GG", "login", 36), ("GG", "setup", 4), ("GG", "relay", 62), ("GG", "guild", 525),
        ("GG", "guild", 10), ("GG", "notice", 8), ("GG", "shutdown", 1),
    ]  # fmt: skip
    assert messages(packets)[0].fields == {"name": "Ann", "pid": 7, "empire": "blue", "map": 41, "channel": 1}
    assert (messages(packets)[-2].fields["text"], codes(packets)) == ("hi", [])


@pytest.mark.parametrize("opens", [True, False])
def test_to_and_from_the_database(opens):
    asked = bytes.fromhex("03 2a000000 02000000 0700" + "c8 00000000 01000000 09") + bytes(
        gd.Login(data=b"pw")
    )
    answered = bytes(dg.PlayerLoadFailed(handle=42)) + bytes(dg.Boot(data=bytes(300)))
    packets = any_cut([(C, asked), (S, answered)], opens=opens, dialect="metin2-db")
    assert [(each.kind, each.id, each.name, each.size, each.fields) for each in messages(packets)[:4]] == [
        ("GD", 3, "player_load", 11, {"handle": 42, "data": "0700"}),
        ("GD", 200, "unknown", 10, {"handle": 0, "data": "***"}),
        ("GD", 1, "login", 11, {"handle": 0, "data": "***"}),
        ("DG", 36, "player_load_failed", 9, {"handle": 42, "data": ""}),
    ]
    assert codes(packets) == (
        ["unknown-message"] if opens else ["stream-gap", "unknown-message", "stream-gap"]
    )


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("żółw".encode(), "try --encoding utf-8"),
        ("Ťuk".encode("cp1250"), "such as cp1250"),
        (b"Gr\xfc\xdfe", None),
    ],
)
def test_text_that_does_not_fit_the_code_page_has_one_note(text, advice):
    found = notes(talk([*in_game(), *[(S, gc.Chat(message=text))] * 3]))
    assert [(each.code, each.field) for each in found] == ([("text-encoding", "message")] if advice else [])
    assert all(advice in each.text for each in found)
