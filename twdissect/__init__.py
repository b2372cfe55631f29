"""A bit-level dissector for Teeworlds, DDNet and Metin2 traffic."""

__version__ = "0.1.0"
