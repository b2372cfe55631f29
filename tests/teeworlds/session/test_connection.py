"""Healthy connections raise no warning, and each ending has its sentence."""

import pytest

from tests.support.teeworlds import (
    FULL,
    Game,
    codes,
    conversations,
    datagrams,
    dissected,
    each_dialect,
    faults,
    packets,
    renumbered,
)
from twdissect.layers import Control, v06


@each_dialect
def test_ordinary_play_raises_no_warning(dialect):
    assert codes(Game(dialect).chat().read()) == []
    assert faults(packets(FULL[dialect])) == []


@pytest.mark.parametrize(
    "capture", ["loss_ddnet", "ipv6_065", "mixed_064_to_065", "mixed_ddnet_to_064", "serverinfo_ddnet"]
)
def test_nor_do_loss_mixed_versions_or_browsing(capture):
    assert faults(packets(capture)) == []


@pytest.mark.parametrize(
    ("capture", "ending"),
    [
        (
            "wrongpw_065",
            'The server closed the connection before the player had entered the game: "Wrong password".',
        ),
        (
            "fail_064_to_075",
            "The client asked to connect 9 times in 4.0 s, and the capture holds no answer; then it gave up.",
        ),
        (
            "fail_064_to_ddnet_antispoof",
            'The client closed the connection before the player had entered the game: "Timeout". '
            "The server owes map_change, in answer to info, which it has not acknowledged. "
            "The likely cause: in frame 3, the server sent a malformed packet.",
        ),
        (
            "token_padding_075",
            "The token request in frame 1 lacked its padding; the server answered only after the padded one "
            "in frame 2, and no connect followed.",
        ),
    ],
)
def test_how_a_failed_connection_ended(capture, ending):
    assert conversations(datagrams(capture))[0].ending == ending


@each_dialect
def test_how_a_game_ended(dialect):
    game = Game(dialect).enter()
    assert game.conversation().ending == ""
    game.server(Control() / v06.Close(reason="Kicked\x1b")).client(Control() / v06.Close())
    assert game.conversation().ending == 'The server closed the connection: "Kicked\\x1b".'


@each_dialect
def test_a_network_that_doubles_every_packet_raises_no_warning(dialect):
    doubled = renumbered(each for each in datagrams(FULL[dialect]) for _ in range(2))
    assert faults(dissected(doubled)) == []
