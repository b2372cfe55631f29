"""Metin2: the opcode tables of its five directions, its ciphers, its framing, and a connection's state.

A segment goes from `flow` (which connection?) to `connection` (which side?). That side's `stream/reader` cuts
it into packets, `session/side` makes messages of those, and the observers in `session/` see each message.
The packages import one another in this order only: layers, crypto, stream, session.
"""

GAME, BETWEEN_CORES, DATABASE = "metin2", "metin2-gg", "metin2-db"  # the dialects
WIDE = "metin2-16"  # a client and a server, with 16-bit opcodes
KEY_SIZE = 16  # of XTEA, in bytes
AUTH_PORT, GAME_PORT, DATABASE_PORT = 11002, 13001, 15000  # the usual ones; a server may have any
