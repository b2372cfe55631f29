"""XTEA, its keys, and the series of sequence bytes. The key switch is in `metin2/session.py`."""
