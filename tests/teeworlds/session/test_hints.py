"""What an author of a client is told beyond the rule that was broken."""

from tests.support.pipeline import exported
from tests.support.teeworlds import Game, codes, text_of
from twdissect.layers import Control, v06, v07
from twdissect.outputs.export.chat import ChatExport


def test_an_id_of_the_other_version_is_named():
    game = Game("0.7").enter()
    game.client(game.chunk(bytes(v06.ClSay(message="hi")), id=17 << 1, sequence=5))
    assert "id 17 is cl_say in 0.6, which is 24 here" in text_of(game.read(), "ignored-by-peer")


def test_an_input_for_the_far_future_is_noted():
    def answered(time_left):
        game = Game("0.7").enter()
        game.client(game.chunk(v07.Input(ack_snapshot=100, intended_tick=5100)))
        return game.server(game.chunk(v07.InputTiming(input_pred_tick=5100, time_left=time_left))).read()

    assert "100 s away" in text_of(answered(100_000), "ignored-by-peer")
    assert codes(answered(200), "warning") == []


def test_a_close_for_want_of_acks_says_where_they_stayed():
    game = Game("0.7").enter().server(v07.SvMotd()).server(v07.SvMotd())
    game.server(Control() / v07.Close(reason="Too weak connection (not acked for 10 seconds)"))
    assert game.verdict().ending.endswith("ack stayed at 3, and the vital chunks had reached 5.")


def test_chat_that_the_server_drops_is_not_exported():
    game, warnings = Game("0.7").client(v07.Info()).chat("too early"), []
    assert "too early" not in exported(ChatExport, game.read(), warnings.append)
    assert "that the server drops" in warnings[0]
