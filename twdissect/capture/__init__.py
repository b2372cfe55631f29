"""Bytes in: capture files, live interfaces and pasted hex become datagrams. Nothing here knows a game."""
