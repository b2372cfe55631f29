"""XTEA, its keys, and the sequence byte."""
