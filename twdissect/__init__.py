"""A bit-level dissector for Teeworlds, DDNet and Metin2 traffic. docs/scripting.md is the manual."""

from twdissect.api import as_dict, decode, read, stats
from twdissect.common.errors import CaptureError
from twdissect.model.records import Message, Note, Packet
from twdissect.model.snapshot import Item, Snapshot

__version__ = "0.3.0"
__all__ = [
    "CaptureError",
    "Item",
    "Message",
    "Note",
    "Packet",
    "Snapshot",
    "as_dict",
    "decode",
    "read",
    "stats",
]
