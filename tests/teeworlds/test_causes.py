"""What an ending cites of a note."""

import pickle

from tests.support.teeworlds import Game
from twdissect.games.teeworlds.notes import Fault
from twdissect.layers import Control, v07


def test_a_fault_has_its_frame_and_no_text_from_the_wire():
    game = Game("0.7").enter()
    packet = game.client(game.chunk(v07.ClSay(message="/login swordfish"))).last()
    fault = Fault(packet, *packet.notes)
    assert (fault.direction, fault.name) == ("to_server", "cl_say")
    assert fault.clause == f"in frame {packet.frame}, cl_say is not vital"
    assert b"swordfish" not in pickle.dumps(fault)


def test_an_ack_counts_that_comes_with_nothing_but_an_input():
    game = Game("0.7").enter()
    game.client(game.chunk(v07.Input(ack_snapshot=100))).server(v07.SvMotd()).server(v07.SvMotd())
    game.client(game.chunk(v07.Input(ack_snapshot=100)), ack=4)
    game.server(Control() / v07.Close(reason="Too weak connection (not acked for 10 seconds)"))
    assert game.verdict().ending.endswith("ack stayed at 4, and the vital chunks had reached 5.")
