"""Tag, a toy game on UDP that twdissect does not know. It has what games.py asks of a game, and no more.

A datagram is the three letters TAG, an opcode, and one message. This runs twdissect with the game added:

    python -m tests.support.toy_game read game.pcap
"""

from twdissect.model.games import Game

GAME = Game("tag", "Tag", __name__, "UDP", ("tag",), quiet_seconds=5)
