"""Requests for a server's info that get no answer, or half of one."""

import pytest

from tests.support.teeworlds import Game, datagrams, dissected, faults, names, packets, renumbered, text_of
from twdissect.common.compiled import replace
from twdissect.layers import Connless06, Connless07, Tag, v06, v07

REQUEST = Connless06() / Tag(tag=b"\xff" * 4 + b"gie3") / v06.RequestInfo()


def then_a_game(game, seconds):
    other = Game("0.6.5", client_port=50001, server_port=8304).sent
    return dissected(
        renumbered(game.sent + [replace(each, time=game.sent[-1].time + seconds) for each in other])
    )


@pytest.mark.parametrize(("seconds", "expected"), [(0.5, []), (2, ["no-reply"])])
def test_one_request_is_unanswered_once_its_time_is_up(seconds, expected):
    found = then_a_game(Game("0.6.4", joined=False).send(REQUEST), seconds)
    assert ([each.frame for each in found], faults(found[:1])) == ([1, 2, 3], expected)


@pytest.mark.parametrize(("token", "expected"), [("a1a2a3a4", []), ("01020304", ["no-reply"])])
def test_a_07_server_that_is_alive_is_only_doubted_for_a_wrong_token(token, expected):
    game = Game("0.7")
    del game.sent[2:]
    assert faults(then_a_game(game.send(Connless07(token=token) / Tag() / v07.RequestInfo()), 2)) == expected


def info(announced, listed, token=7, most=16):
    text = f"{token},0.6.5,name,dm1,DM,0,0,{most},{announced},{most}," + "tee,,0,0,1," * listed
    return b"\xff" * 10 + b"inf3" + text.replace(",", "\0").encode()


def answered(payload):
    return Game("0.6.4", joined=False).send(REQUEST).send(payload, to_server=False).read()


def test_an_info_that_lists_fewer_clients_than_it_announces():
    assert "announces 3 clients, and lists 2" in text_of(answered(info(3, 2)), "incomplete-info")
    assert faults(answered(info(2, 2))) == faults(answered(info(3, 0, token=-1))) == []


def test_a_06_info_with_more_than_16_slots():
    assert "max_clients is 64, more than 16" in text_of(answered(info(0, 0, most=64)), "ignored-by-peer")


def test_real_answers_raise_nothing_even_if_they_come_twice():
    assert any("info_extended" in names(each) for each in packets("serverinfo_ddnet"))
    assert (
        faults(dissected(renumbered(each for each in datagrams("serverinfo_ddnet") for _ in range(2)))) == []
    )
