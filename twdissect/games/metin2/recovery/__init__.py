"""Finds the packets again after a stream has lost its framing."""
