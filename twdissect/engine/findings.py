"""What a game's observers tell the verdict: what is wrong with a connection, and who closed it."""

from typing import Literal

from msgspec import Struct

from twdissect.model.json_types import Count, Seconds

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
CAUSE_MEANINGS: dict[Cause, str] = {
    "redirected": "The server sent the client to another server. That is no fault.",
    "refused": "The server turned the client away, for its password, its version, a ban or lack of room.",
    "other-address": "The answer came from another address than was asked, or a peer's address changed.",
    "rejoined": "The client connected anew without closing this connection.",
    "protocol-error": "A side broke a rule of the protocol, so its peer dropped its packets or closed.",
    "unreachable": "Packets do not reach the peer: an ICMP error came back, or TCP could not connect.",
    "silent": "A side sent nothing more. A frozen peer and a blocked path look alike in one capture.",
    "no-answer": "A side kept asking, and its peer answered none of the requests.",
    "chunk-stuck": "A vital chunk never got through while other packets did, which holds up all later ones.",
    "join-stalled": "A join, a login or a change of map stopped short of the game.",
    "kicked": "The server closed a running game, and nothing before explains it.",
    "unknown": "The connection broke, and the capture does not show why.",
}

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


class LayoutMismatch(Struct, frozen=True):
    """A packet whose size on the wire seems not to be its layer's."""

    kind: str  # As in `read --json`.
    id: Count  # Its opcode.
    name: str  # As in `read --json`.
    expected: Count  # Its layer's bytes.
    observed: Count | None  # The bytes that it seems to have; null if it is longer by an unsure number.


class Stall(Struct, frozen=True, gc=False):
    """One side sent nothing for over a second."""

    time: float  # Its last packet before.
    seconds: Seconds  # Until its next, or else until the other side's last.
    side: Side  # Who was silent.
