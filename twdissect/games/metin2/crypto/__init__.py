"""XTEA, its keys, and the series of sequence bytes. The key switch is in `session/key_switch.py`."""
