"""Metin2: framing, the opcode tables of its five directions, its ciphers, and a connection's state."""
