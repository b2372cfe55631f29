"""Tag, a toy game on UDP that twdissect does not know. It has what `Game` asks for, and no more.

A datagram is the three letters TAG, an opcode, and one message. This runs twdissect with the game added:

    python -m tests.support.toy_game read game.pcap
"""
