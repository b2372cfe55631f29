"""The three messages that carry ticks. Nearly all of a running game's messages are one of them."""

from typing import Final

from mypy_extensions import i64

from twdissect.model.records import Message

TICK_SECONDS: Final = 0.02
MAX_TICK: Final = 0x6FFFFFFF
ABSENT: Final = -(1 << 40)  # a number that a damaged message or a user's layer lacks

OTHER: Final = 0
INPUT: Final = 1
INPUT_TIMING: Final = 2
SNAPSHOT: Final = 3


def role_of(message: Message) -> i64:
    name = message.name
    if name == "snap_single":
        return SNAPSHOT
    if name == "input":
        return INPUT
    if name == "input_timing":
        return INPUT_TIMING
    return SNAPSHOT if name in ("snap_empty", "snap") else OTHER
