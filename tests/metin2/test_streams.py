"""Made-up connections: detection, the sequence byte, lost framing, gaps, endings, the other links."""

import random
import subprocess
import sys

import pytest

from tests.support import run_json
from tests.support.metin2 import (
    GREETING,
    HANDSHAKE,
    LOGIN2,
    LOGIN3,
    C,
    S,
    any_cut,
    codes,
    dissected,
    in_game,
    marked,
    messages,
    move,
    moved,
    names,
    notes,
    phase,
    segments,
    talk,
)
from twdissect.capture.records import IDLE, Census
from twdissect.capture.tcp import FIN, RST
from twdissect.dissector.table import dissect
from twdissect.metin2 import flow
from twdissect.metin2 import players as story
from twdissect.metin2.crypto.series import series
from twdissect.metin2.layers import cg, dg, gc, gd, gg
from twdissect.metin2.recovery import resync, trial
from twdissect.settings import Settings
from twdissect.wire.spans import spans

MOVES = [move(step) for step in range(8)]
MOVED = b"".join(moved(step) for step in range(5))
PONG = bytes(cg.Pong())


def sequences(packets):
    return [each.sequence for each in messages(packets, "CG")][1:]


def test_the_greeting_is_enough_on_any_port_without_a_syn():
    packets = dissected(segments(in_game(), opens=False, ports=(80, 50001)))
    assert names(packets, "CG") == ["handshake", "login2"]
    assert not codes(packets)


@pytest.mark.parametrize("opens", [True, False])
@pytest.mark.parametrize(
    "turns",
    [
        [(C, b"GET / HTTP/1.1\r\n\r\n"), (S, GREETING)],
        [(C, b"\x16\x03\x01\x02\x00" + bytes(512)), (S, b"\x16\x03\x03")],
        [(S, b"SSH-2.0-OpenSSH_9.2\r\n")],
        [(S, b"\xfd\x01")],
        [(C, b"\xff\xfb\x01"), (S, b"\xff\xfd\x01")],
        [],
    ],
)
def test_other_traffic_is_counted_once_a_segment(turns, opens):
    census, source = Census(), segments(turns, opens)
    assert not dissected(source, census)
    assert census.others == {"TCP": len(source)}


def test_a_games_bare_segments_are_not_other_traffic():
    census = Census()
    assert dissected(segments([*in_game(), (C, b""), (S, b"")]), census)
    assert not census.others


def test_other_traffic_does_not_load_the_tables():
    script = """if True:
        import sys
        from twdissect.capture.records import Census, Segment
        from twdissect.dissector.table import dissect
        from twdissect.settings import Settings
        list(dissect([Segment(1, 1.0, "a", 1, "b", 80, b"GET /", 5, 0, 0, 16)], Settings(), Census()))
        assert "twdissect.metin2.flow" in sys.modules and "twdissect.metin2.layers.kinds" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)


def test_a_status_probe():
    status = gc.ChannelStatus(channels=[{"port": 13001, "status": "busy"}], success=1)
    packets = any_cut([(C, cg.StateChecker()), (S, GREETING), (S, status)])
    assert names(packets) == ["state_checker", "phase", "handshake", "channel_status"]
    assert packets[-1].messages[0].fields["channels"] == [{"port": 13001, "status": "busy"}]
    assert packets[0].conversation.is_browsing


def test_reused_ports_make_a_new_connection():
    web = segments([(C, b"GET /")], start=7)
    source = [*web, *segments(in_game(), closes=0), *segments(in_game(), start=9999), *web]
    for frame, segment in enumerate(source, 1):
        segment.frame = frame
    packets = dissected(source)
    assert [packet.connection for packet in packets] == [1] * 5 + [2] * 5
    assert not codes(packets)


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
    assert "has 0xcf" in fault.text


def test_a_pong_has_a_sequence_byte_only_if_the_expected_one_follows():
    packets = any_cut([*in_game(), (C, PONG), (S, moved()), (C, marked([move(), PONG, move()])), (C, PONG)])
    assert (sequences(packets), codes(packets)) == ([0xAF, None, 0xCA, 0x8A, 0xCF, None], [])
    assert [packet.frame for packet in packets] == list(range(3, 12))


def test_an_opcode_after_a_pong_that_equals_the_expected_entry():
    count = series().index(7) - 1
    packets = any_cut([*in_game(), (C, marked([b"\x0a"] * count) + PONG + marked(MOVES, count + 1))])
    assert (names(packets)[-9:], codes(packets)) == (["pong"] + ["player_move"] * 8, [])


def test_a_live_view_does_not_wait_for_what_follows_a_pong(monkeypatch):
    monkeypatch.setattr("twdissect.dissector.table.LONGEST_HOLD_SECONDS", -1)
    shown = dissect([*segments([*in_game(), (C, PONG)], closes=0), IDLE], Settings(), Census())
    assert names(list(iter(shown.__next__, IDLE)))[-1] == "pong"


def test_a_packet_that_is_too_long_is_named_and_decoding_resumes():
    target = bytes(gc.Target(vid=74307, hp_percent=50)) + b"\xde\xad\xbe"
    packets = any_cut([*in_game(), (S, moved() + target + MOVED)])
    assert names(packets, "GC")[4:] == ["move", "target", "unknown"] + ["move"] * 5
    (fault,) = notes(packets)
    assert (fault.code, fault.message.id, fault.message.fields) == (
        "unknown-message",
        0xDE,
        {"data": "deadbe"},
    )
    for clue in "0xde", "offset 49", "target (63, 6 bytes at offset 43)", "move (3, 24 bytes at offset 19)":
        assert clue in fault.text
    assert "lost its frame at offset 49" in packets[0].conversation.ending


def test_the_series_is_found_again_after_an_unknown_client_packet():
    packets = any_cut([*in_game(), (C, marked([move(), b"\xde\x01\x02", *MOVES]) + MOVES[0] + b"\x11")])
    assert names(packets, "CG")[2:] == ["player_move", "unknown"] + ["player_move"] * 9
    assert codes(packets) == ["unknown-message", "sequence-mismatch"]


@pytest.mark.parametrize("bad", ["04 0200", "04 0000", "d2 ffffffff", "d2 00000070", "64 ffffffff"])
def test_an_impossible_size(bad):
    packets = any_cut([*in_game(), (S, bytes.fromhex(bad) + MOVED)])
    assert (names(packets, "GC")[4:], codes(packets)) == (["unknown"] + ["move"] * 5, ["malformed"])


def test_a_length_that_disagrees_with_the_fields_keeps_the_frame():
    packets = any_cut([*in_game(), (S, bytes.fromhex("26 0500 00 00" + "26 0500 04 09") + moved())])
    assert (names(packets)[-3:], codes(packets)) == (["shop", "shop", "move"], ["malformed"])
    assert messages(packets)[-2].fields == {"sub": "ok", "extra": "09"}


def test_decoding_resumes_on_packets_with_unusual_numbers():
    odd = bytes(gc.CharacterDel(vid=0xDEDEDEDE))
    assert names(any_cut([*in_game(), (S, b"\xde" + odd * 20)]))[-21:] == ["unknown"] + ["character_del"] * 20


def test_endless_garbage_is_shown_in_bounded_pieces_with_one_note():
    packets = talk([*in_game(), *[(S, b"\xde" * 1000)] * 10, (S, MOVED)])
    sizes = [each.size for each in messages(packets) if each.name == "unknown"]
    assert (sum(sizes), max(sizes), codes(packets)) == (10_000, resync.MAX_SKIPPED, ["unknown-message"])


def test_the_search_gives_up_on_a_stretch_that_is_costly_to_try(monkeypatch):
    tried, judge = [], trial.plausibility
    monkeypatch.setattr(
        trial, "plausibility", lambda shape, data: tried.append(len(data)) or judge(shape, data)
    )
    packets = talk([*in_game(), (S, b"\xde" + b"\x4c\x4c\xde" * 1000), (S, b"\xde" * 3000 + MOVED)])
    assert names(packets)[-5:] == ["move"] * 5
    assert sum(tried) < 2 * resync.MAX_EFFORT


@pytest.mark.parametrize(("closes", "code"), [(FIN, "malformed"), (0, "stream-gap")])
def test_a_stream_that_ends_inside_a_packet(closes, code):
    packets = any_cut([*in_game(), (S, moved()[:10])], closes=closes)
    assert (codes(packets), messages(packets)[-1].fields["vid"]) == ([code], 74307)
    assert "10 of its 24 bytes" in notes(packets)[0].text


def test_a_gap():
    sent = marked(MOVES * 2)
    packets = any_cut([*in_game(), (C, sent[:25]), (C, 30), (C, sent[55:])])
    assert names(packets, "CG")[2:] == ["player_move", "player_move", "unknown"] + ["player_move"] * 12
    assert codes(packets) == ["stream-gap"]
    assert "30 bytes from stream offset 91" in notes(packets)[0].text


def test_a_gap_inside_a_packet_of_known_size_costs_only_that_packet():
    chat = bytes(gc.Chat(message=b"a" * 9 + moved()))
    packets = any_cut([*in_game(), (S, chat[:12]), (S, 4), (S, chat[16:] + MOVED)])
    assert names(packets, "GC")[4:] == ["chat", "unknown"] + ["move"] * 5


def test_an_admin_line_is_masked_and_a_stray_at_sign_is_not_one():
    packets = any_cut([(S, GREETING), (C, b"@SHOWMETHEMONEY\n")])
    assert (names(packets)[-1], messages(packets)[-1].fields) == ("admin_command", {"text": "***"})
    packets = any_cut([*in_game(), (C, b"@" + marked(MOVES))])
    assert (names(packets, "CG")[2:], codes(packets)) == (["unknown"] + ["player_move"] * 8, ["malformed"])


def test_a_snap_length():
    source = segments([*in_game(), (S, MOVED), (S, MOVED)])
    source[7].payload = MOVED[:30]
    packets = dissected(source)
    assert (codes(packets), names(packets).count("move")) == (["truncated"], 7)


@pytest.mark.parametrize("sent", [marked(MOVES, 500), b"".join(MOVES)], ids=["marked", "bare"])
@pytest.mark.parametrize("start", [0, 5])
def test_a_capture_that_starts_midstream(sent, start):
    turns = [(S, MOVED[start:]), (C, sent[start:])]
    assert not talk(turns, opens=False)
    packets = any_cut(turns, opens=False, dialect="metin2")
    assert names(packets, "GC") == ["unknown" if start else "move"] + ["move"] * 4
    assert names(packets, "CG") == ["unknown" if start else "player_move"] + ["player_move"] * 7
    assert codes(packets) == ["stream-gap"] * 2


@pytest.mark.parametrize(
    ("turns", "closes", "ending"),
    [
        (in_game(), FIN, "The client closed the connection."),
        (in_game(), RST, "The client reset the connection."),
        (in_game(), 0, "The capture ends with the connection open."),
        (
            [*in_game()[:-1], (S, gc.LoginFailure(status="NOID"))],
            FIN,
            'The server refused the login with "NOID", and the client closed the connection.',
        ),
    ],
)
def test_endings(turns, closes, ending):
    assert talk(turns, closes=closes)[0].conversation.ending == ending


def test_names_are_bounded_and_keep_the_players_own():
    others = b"".join(bytes(gc.CharacterInfo(vid=vid, name_=f"n{vid}")) for vid in range(2, 700))
    packets = talk([*in_game(), (S, gc.MainCharacter2(vid=1, name_="Ann")), (S, others)])
    assert packets[-2].names == {1: "Ann"}
    assert len(packets[-1].names) <= story.MAX_NAMES
    assert (packets[-1].names[1], packets[-1].names[699], packets[0].conversation.player) == (
        "Ann",
        "n699",
        "Ann",
    )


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


@pytest.mark.parametrize(
    "sent",
    [[b"\xde" + LOGIN3[1:]], [LOGIN3[:45]], [LOGIN3[:45], 10, LOGIN3[55:]], [20, LOGIN3[20:]]],
    ids=["renumbered", "cut", "gap after", "gap before"],
)
def test_a_password_stays_masked_in_damaged_streams(sent):
    turns = [*HANDSHAKE, (S, phase("auth")), *((C, each) for each in sent)]
    for is_shown in True, False:
        text = repr(messages(talk(turns, show_secrets=is_shown)))
        assert ("Maple" in text or b"Maple".hex() in text) == is_shown


def test_held_bytes_are_bounded_over_all_connections(monkeypatch):
    monkeypatch.setattr(flow, "MAX_HELD_BYTES", 50_000)
    large = bytes(gc.MarkBlock(data=b"\xde" * 40_000))
    turns = [*in_game(), (S, large[:30_000]), (S, large[30_000:])]
    both = zip(segments(turns), segments(turns, ports=(50001, 13001)), strict=True)
    packets = dissected([segment for pair in both for segment in pair])
    assert [packet.dport for packet in packets for each in packet.messages if each.size == len(large)] == [
        50000
    ]
    assert any("too many bytes are waiting" in each.text for each in notes(packets))
    assert not codes(talk(turns))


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
        ("GD", 200, "unknown", 10, {"handle": 0, "data": "09"}),
        ("GD", 1, "login", 11, {"handle": 0, "data": "***"}),
        ("DG", 36, "player_load_failed", 9, {"handle": 42, "data": ""}),
    ]
    assert [code for code in codes(packets) if opens or code != "stream-gap"] == ["unknown-message"]


@pytest.mark.parametrize(
    ("data", "options", "wanted"),
    [
        (GREETING, [], [("GC", "phase"), ("GC", "handshake")]),
        (moved(), ["--as", "metin2"], [("GC", "move")]),
        (marked(MOVES[:2], 40), ["--as", "metin2"], [("CG", "player_move")] * 2),
        (move(), ["--as", "metin2"], [("CG", "player_move")]),
        (LOGIN2 + b"\xaf", ["--as", "metin2"], [("CG", "login2")]),
        (marked([cg.Chat(message="hello")]), ["--as", "metin2"], [("CG", "chat")]),
        (bytes(gc.LoginFailure(status="WRONGPWD")), ["--as", "metin2"], [("GC", "login_failure")]),
        (phase("game"), ["--as", "metin2"], [("GC", "phase")]),
        (bytes(dg.Time(data=b"abcd")), ["--as", "metin2-db"], [("DG", "time")]),
    ],
)
def test_pasted_bytes_go_the_way_in_which_they_parse(data, options, wanted):
    (packet,) = run_json("decode", data.hex(), *options)
    assert ([(each["kind"], each["name"]) for each in packet["messages"]], packet["notes"]) == (wanted, [])


@pytest.mark.parametrize("dialect", ["metin2", "metin2-gg", "metin2-db"])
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
        parts = [part for packet in packets for part in packet.head]
        parts += [part for each in messages(packets) for part in each.parts]
        covered = sum(len(span.data) for layer, data in parts for span in spans(layer, data))
        assert covered == sum(len(data) for _, data in turns) or "encrypted" in codes(packets)
