"""Cuts one direction of a TCP stream into packets, and finds them again after the framing is lost."""
