"""Bytes that are pasted without addresses."""

import pytest

from tests.support import run_json
from tests.support.metin2 import GREETING, LOGIN2, MOVES, dissected, marked, move, moved, names, phase
from twdissect.capture.records import BarePayload
from twdissect.games.metin2.layers import cg, dg, gc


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


@pytest.mark.parametrize(
    ("direction", "wanted"), [("to_server", "player_select"), ("to_client", "login_success3")]
)
def test_pasted_bytes_go_the_way_that_the_user_says(direction, wanted):
    (packet,) = dissected(
        [BarePayload(bytes(cg.PlayerSelect(slot=1)), direction=direction)], dialect="metin2"
    )
    assert (packet.direction, names([packet])) == (direction, [wanted])


def test_a_forks_pasted_packet_with_a_length_is_not_searched():
    (packet,) = run_json("decode", "--as", "metin2", "dc 08 00 02 6c 61 67 00")
    assert [(each["name"], each["size"]) for each in packet["messages"]] == [("unknown", 8)]
