"""Importing this module puts every packet of the 16-bit framing in the registry."""

from twdissect.games.metin2.layers.wide import cg, gc, links

__all__ = ["cg", "gc", "links"]
