"""Healthy connections raise no warning, and each ending has its sentence."""

import pytest

from tests.support.teeworlds import (
    FULL,
    Game,
    codes,
    datagrams,
    dissected,
    each_dialect,
    faults,
    packets,
    renumbered,
    verdict,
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
    ("capture", "cause", "at_fault", "ending"),
    [
        (
            "wrongpw_065",
            "refused",
            "client",
            "The server closed the connection in frame 4, before the player had entered the game: "
            '"Wrong password".',
        ),
        (
            "fail_064_to_075",
            "no-answer",
            None,
            "The client asked to connect 9 times in 4.0 s, in frames 1 to 9, and the capture holds no "
            "answer. The client closed the connection in frame 10, without a reason.",
        ),
        (
            "fail_064_to_ddnet_antispoof",
            "join-stalled",
            "server",
            "The join stalled after frame 5: the server owes map_change, in answer to info, which it has not "
            "acknowledged. The likely cause: in frame 3, the server sent a malformed packet. The client "
            'closed the connection in frame 15, before the player had entered the game: "Timeout".',
        ),
        (
            "token_padding_075",
            None,
            None,
            "The token request in frame 1 lacked its padding; the server answered only after the padded one "
            "in frame 2, and no connect followed.",
        ),
    ],
)
def test_how_a_failed_connection_ended(capture, cause, at_fault, ending):
    assert verdict(datagrams(capture)) == (cause, at_fault, ending)


@each_dialect
def test_how_a_game_ended(dialect):
    game = Game(dialect).enter()
    assert game.verdict() == (None, None, "Still open at the end of the capture.")
    frame = len(game.server(Control() / v06.Close(reason="Kicked\x1b")).sent)
    ending = f'The server closed the connection in frame {frame}: "Kicked\\x1b".'
    assert game.client(Control() / v06.Close()).verdict() == ("kicked", None, ending)


@each_dialect
def test_a_network_that_doubles_every_packet_raises_no_warning(dialect):
    doubled = renumbered(each for each in datagrams(FULL[dialect]) for _ in range(2))
    assert faults(dissected(doubled)) == []
