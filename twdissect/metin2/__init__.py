"""Metin2: framing, the opcode tables of its five directions, its ciphers, and a connection's state."""

GAME, BETWEEN_CORES, DATABASE = "metin2", "metin2-gg", "metin2-db"  # the dialects
AUTH_PORT, GAME_PORT, DATABASE_PORT = 11002, 13001, 15000  # the usual ones; a server may have any
