"""Keeps secrets out of every output, and people out of a scrubbed capture."""
