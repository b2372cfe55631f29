"""Turns a connection's snapshots and game messages into a demo file, as the client would have recorded it."""
