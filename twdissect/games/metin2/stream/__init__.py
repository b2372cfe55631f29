"""Cuts one direction of a TCP stream into packets."""
