"""The characters' names, and the sentence on how a connection ended."""

import pytest

from tests.support.metin2 import S, conversation, in_game, segments, talk
from twdissect.capture.net.tcp import FIN, RST
from twdissect.games.metin2 import players
from twdissect.games.metin2.layers import gc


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
    assert conversation(segments(turns, closes=closes)).ending == ending


def test_names_are_bounded_and_keep_the_players_own():
    others = b"".join(bytes(gc.CharacterInfo(vid=vid, name_=f"n{vid}")) for vid in range(2, 700))
    packets = talk([*in_game(), (S, gc.MainCharacter2(vid=1, name_="Ann")), (S, others)])
    assert packets[-2].names == {1: "Ann"}
    assert list(packets[-1].names) == [1, *range(2 + players.MAX_NAMES // 2, 700)]
    assert (packets[-1].names[1], packets[-1].names[699], packets[-1].player) == (
        "Ann",
        "n699",
        "Ann",
    )
