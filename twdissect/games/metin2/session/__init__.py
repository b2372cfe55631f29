"""The observers of a connection. Each sees a parsed message once, and records facts with their frames."""
