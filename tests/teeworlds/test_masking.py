"""Passwords stay masked, wherever damage leaves them."""

import json

import pytest

from tests.support.teeworlds import Game, check_parts, each_dialect
from twdissect.views.json import JsonLines


@each_dialect
@pytest.mark.parametrize("name", ["Info", "RconAuth"])
def test_a_password_stays_masked_wherever_it_is_cut(dialect, name):
    game = Game(dialect)
    login = getattr(game.layers, name)(password="hunter2hunter2")
    flags = ["token"] * (dialect == "0.6.5")
    whole = bytes(game.build(True, [login], {"flags": flags}))
    start = bytes(login).index(b"hunter")
    cuts = [whole[:length] for length in range(len(whole))]
    for size in range(1, start + 15):  # the chunk claims too little, so the rest follows it
        chunk = game.chunk(login, size=size)
        cuts += [bytes(game.build(True, [chunk], {"flags": flags, "num_chunks": count})) for count in (1, 2)]
    for cut in cuts:
        game.send(cut)
    for packet in game.read()[-len(cuts) :]:
        shown = json.loads(JsonLines().lines([packet]))
        shown["header"].pop("token", None)  # DDNet's is whatever the last four bytes are
        for piece in ("hunt", "ter2", b"hunt".hex(), b"ter2".hex()):
            assert piece not in json.dumps(shown), packet.wire
        check_parts(packet)
    assert (
        b"hunter2".hex()
        in b"".join(JsonLines().lines([each]) for each in game.read(show_secrets=True)).decode()
    )


@each_dialect
@pytest.mark.parametrize("damage", ["count", "size", "flag"])
def test_a_password_stays_masked_in_a_chunk_that_is_left_unread(dialect, damage):
    game = Game(dialect)
    login = game.chunk(game.layers.RconAuth(password="hunter2hunter2"))
    size = {"size": 1 + len(login)} if damage == "size" else {}
    stack = [login] if damage == "flag" else [game.chunk(game.layers.Ping(), **size), login]
    flags = ["token"] * (dialect == "0.6.5") + ["control"] * (damage == "flag")
    game.client(*stack, flags=flags, num_chunks=1 + (damage == "size"))
    assert b"hunt".hex().encode() not in JsonLines().lines([game.last()])
    assert b"hunt".hex().encode() in JsonLines().lines([game.last(show_secrets=True)])
    check_parts(game.last())
