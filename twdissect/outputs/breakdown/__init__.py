"""The annotated bit-level breakdown: a tree with a branch for the header and for each message."""

from twdissect.outputs.breakdown.packets import Breakdown

__all__ = ["Breakdown"]
