"""XTEA, its keys, and the series of sequence bytes."""
