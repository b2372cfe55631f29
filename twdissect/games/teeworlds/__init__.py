"""Teeworlds 0.6.4, 0.6.5 and 0.7, and DDNet, over UDP."""
