"""Importing this module puts every Metin2 packet in the registry."""

from twdissect.games.metin2.layers import cg, dg, gc, gd, gg

__all__ = ["cg", "dg", "gc", "gd", "gg"]
