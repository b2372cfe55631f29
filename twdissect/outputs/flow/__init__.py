"""Sequence diagrams. `diagram` has one connection's rows, `text` draws them, and `view` is --flow."""
