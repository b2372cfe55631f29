"""The token that each packet must carry."""

import pytest

from tests.support.teeworlds import SERVER_TOKEN, Game, codes, faults, text_of
from twdissect.layers import Control, v06


@pytest.mark.parametrize("dialect", ["0.6.5", "0.7", "ddnet"])
def test_token_mismatch(dialect):
    game = Game(dialect)
    game.client(game.layers.ClStartInfo(name_="spoof"), token="01020304")
    game.client(Control() / game.layers.Close(), token="01020304")
    found = game.chat().read()
    assert [faults([each]) for each in found[-3:]] == [["token-mismatch"], ["token-mismatch"], []]
    assert SERVER_TOKEN in text_of(found[-2:], "token-mismatch")
    assert (game.conversation().player, game.conversation().close) == (None, None)


def test_065_drops_a_packet_without_its_token():
    game = Game("0.6.5").chat(token=None).client(Control() / v06.Close(), token=None)
    found = game.read()
    assert (codes(found), found[-1].dialect) == (["token-mismatch"] * 2, "0.6.5")
    assert game.conversation().close is None
