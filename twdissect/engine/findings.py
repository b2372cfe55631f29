"""What a game's observers tell the verdict: what is wrong with a connection, and who closed it."""

from typing import Literal

from msgspec import Struct

Side = Literal["client", "server"]
Party = Literal["client", "server", "path"]
# Of the findings that begin at about the same time, one explains those whose cause stands after its own.
Cause = Literal[
    "redirected",
    "refused",
    "other-address",
    "rejoined",
    "protocol-error",
    "unreachable",
    "silent",
    "no-answer",
    "chunk-stuck",
    "join-stalled",
    "kicked",
    "unknown",
]

PEER: dict[Side, Side] = {"client": "server", "server": "client"}


class Finding(Struct, frozen=True, gc=False):
    """Something that is wrong with a connection. Its observer withdraws it if the connection recovers."""

    cause: Cause
    time: float | None  # when it began, which may be long before it was plain
    text: str  # whole sentences, which cite their frames
    at_fault: Party | None = None  # only where no other party could have caused the same packets
    is_proof: bool = True  # if not, it counts only once something else shows that the connection broke
    due: float | None = None  # it counts only if the connection, and the capture, last until this time
    explains_silence_of: Side | None = None  # then it began with that side's last packet


class Close(Struct, frozen=True, gc=False):
    """The first packet with which a side ended the connection."""

    side: Side
    frame: int
    time: float | None
    text: str  # a whole sentence, with the frame and the reason
    cause: Cause | None = None  # as far as the close itself tells; None for one in good order
    at_fault: Party | None = None
