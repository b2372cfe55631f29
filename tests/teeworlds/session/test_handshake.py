"""Requests, their padding, and answers that refuse or never come."""

import re

import pytest

from tests.support.teeworlds import CLIENT_TOKEN, Game, codes, dissected, each_dialect, renumbered, text_of
from twdissect.common.compiled import replace
from twdissect.layers import Control, Header064, v06, v07


@pytest.mark.parametrize(
    ("padding", "expected"), [(0, ["missing-padding"]), (506, ["missing-padding"]), (508, [])]
)
def test_missing_padding_in_07(padding, expected):
    request = Control() / v07.TokenMessage(response_token=CLIENT_TOKEN, padding=bytes(padding))
    assert codes(Game("0.7", joined=False).client(request, token="ffffffff").read()) == expected


def test_missing_padding_in_065():
    def connect(message):
        packet = Game("0.6.5", joined=False).client(Control(id=1) / message, token=None).last()
        return packet.dialect, codes([packet])

    assert connect(v06.Connect065(padding=bytes(100))) == ("0.6.5", ["missing-padding"])
    assert connect(v06.Connect065()) == ("0.6.5", [])
    assert connect(v06.Connect()) == ("0.6.4", [])


@each_dialect
def test_a_handshake_may_cross_its_own_repeat(dialect):
    game = Game(dialect)
    found = game.send(game.sent[-2].payload).send(game.sent[-2].payload, to_server=False).chat().read()
    assert (codes(found), {each.connection for each in found}) == ([], {1})


@each_dialect
def test_a_server_may_refuse_a_request_in_064s_way(dialect):
    game = Game(dialect)
    del game.sent[1:]
    found = game.send(Header064() / Control() / v06.Close(reason="Banned"), to_server=False).read()
    assert re.fullmatch('The server closed the connection.*: "Banned".', game.verdict().ending)
    assert game.verdict().cause == "refused"
    assert codes(found) == ["version-mismatch" if dialect == "0.7" else "join-stalled"]


def test_version_mismatch_when_the_server_answers_in_another_version():
    game = Game("0.7", joined=False).client(Control() / v07.TokenMessage(), token="ffffffff")
    found = game.send(Header064() / Control() / v06.Close(reason="go away"), to_server=False).read()
    assert (codes(found), found[-1].dialect) == (["version-mismatch"], "0.6.4")


@pytest.mark.parametrize(
    ("reason", "expected"), [("Wrong version. Server is running '0.6'", ["version-mismatch"]), ("Full", [])]
)
def test_version_mismatch_when_the_server_says_so(reason, expected):
    assert codes(Game("0.6.4").server(Control() / v06.Close(reason=reason)).read()) == [
        *expected,
        "join-stalled",
    ]


@pytest.mark.parametrize(
    ("spoken", "expected"), [("0.7", ["no-reply", "version-mismatch"]), ("0.6.5", ["no-reply"])]
)
def test_version_mismatch_when_the_server_speaks_another_version_to_others(spoken, expected):
    assert codes(dissected(Game(spoken).sent + requests(4, client_port=50001).sent)) == expected


def requests(count, **ports):
    game = Game("0.6.4", joined=False, **ports)
    for _ in range(count):
        game.client(Control() / v06.Connect())
    return game


def test_no_reply_is_said_once_and_not_of_a_few_lost_packets():
    assert "another version" in text_of(requests(9).read(), "no-reply")
    assert codes(requests(3).server(Control() / v06.ConnectAccept()).read()) == []


@pytest.mark.parametrize(("address", "expected"), [("10.0.1.255", ["no-reply"]), ("255.255.255.255", [])])
def test_only_a_broadcast_may_go_unanswered(address, expected):
    requests = renumbered([replace(Game("0.7").sent[0], dst=address)] * 5)
    assert codes(dissected(requests)) == expected
