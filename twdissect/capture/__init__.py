"""Turns capture files, live traffic and pasted hex into UDP datagrams and TCP segments. It knows no game."""
