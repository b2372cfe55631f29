"""Teeworlds' note codes, and which notes may explain why a connection broke. A rule words its own note."""

from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.model.notes import NO_REPLY, TRUNCATED, UNKNOWN_MESSAGE, UNREACHABLE, NoteCode
from twdissect.model.records import Note, Packet

AMBIGUOUS_DIALECT: Final = NoteCode(
    "ambiguous-dialect",
    "info",
    "More than one dialect fits. The likeliest is used; --as chooses another.",
    "Start the capture before the client connects.",
)
UNUSED_BITS: Final = NoteCode(
    "unused-bits",
    "warning",
    "Unused header bits are set. 0.6.4 reads its two as the top of the ack.",
    "Check that the sender writes this dialect's header.",
)
MISSING_PADDING: Final = NoteCode(
    "missing-padding",
    "error",
    "A 0.7 token request lacks its 512 bytes, or a 0.6.5 connect has only some of them.",
    "Pad the request with zeros.",
)
TOKEN_MISMATCH: Final = NoteCode(
    "token-mismatch",
    "error",
    "The token is not the one agreed for this connection, so the packet changes no state.",
    "Send the token of the frame that the note names.",
)
VERSION_MISMATCH: Final = NoteCode(
    "version-mismatch",
    "error",
    "The server's own packets show that it speaks another version than the client.",
    "Use a client of the server's version.",
)
OTHER_ADDRESS: Final = NoteCode(
    "other-address",
    "warning",
    "An answer comes from another address than was asked, or a peer's address or port has changed.",
    "Bind the server to the address that its clients use. For a client, look at its NAT.",
)
CHUNK_STUCK: Final = NoteCode(
    "chunk-stuck",
    "warning",
    "A vital chunk stays unacknowledged for seconds, though both sides go on sending.",
    "If it is sent again and again, look for a size limit on the path. Else look at its sender.",
)
INCOMPLETE_INFO: Final = NoteCode(
    "incomplete-info",
    "warning",
    "A server's info lacks parts or clients.",
    "Check that every part is sent, and that the counts match the clients listed.",
)
RESEND: Final = NoteCode(
    "resend",
    "info",
    "A vital chunk came again. It is shown, and counts once.",
    "Nothing, unless there are many: then packets or their acks are being lost.",
)
SEQUENCE_GAP: Final = NoteCode(
    "sequence-gap",
    "info",
    "A vital chunk was skipped, so the receiver will ask for it.",
    "Look for its resend. Without one, only the capture lost it.",
)
BAD_ACK: Final = NoteCode(
    "bad-ack",
    "error",
    "A peer acknowledges a chunk that was never sent. Frames that the capture lacks do not raise it.",
    "Acknowledge the sequence number of the last vital chunk that came in order.",
)
IGNORED_BY_PEER: Final = NoteCode(
    "ignored-by-peer",
    "warning",
    "A packet, chunk or message is well-formed, but its receiver will drop it.",
    "Make the sender follow the rule that the note names.",
)
JOIN_STALLED: Final = NoteCode(
    "join-stalled",
    "warning",
    "A join stops short of the game. A capture that merely ends during a join does not raise it.",
    "Have the side that the note names send what it owes.",
)
STALL: Final = NoteCode(
    "stall",
    "info",
    "One side of a running game was silent for over a second.",
    "See `stats` for when it happened, and for the ping around it.",
)
SNAPSHOT_CRC: Final = NoteCode(
    "snapshot-crc",
    "error",
    "The rebuilt snapshot does not match its CRC.",
    "Check the delta's base and its items' sizes with -V.",
)
SNAPSHOT_FULL: Final = NoteCode(
    "snapshot-full",
    "info",
    "A snapshot is at the games' cap of 1,023 or 1,024 items, so the server may be leaving some out.",
    "Send fewer items, such as only those near the player.",
)
SNAPSHOT_BASE_MISSING: Final = NoteCode(
    "snapshot-base-missing",
    "info",
    "A snapshot's base is not in the capture. Items show as deltas, and with their values once they "
    "have been removed and sent again. It is said once, until a snapshot can be rebuilt.",
    "Start the capture before the client joins.",
)
REMOVED_IN_07: Final = NoteCode(
    "removed-in-0.7",
    "info",
    "A 0.7 connection carries what 0.7 dropped: laser_damage, or sound 15, 21, 22 or 23 as sound_world.",
    "Leave it out when the client speaks 0.7.",
)

DROPS_PACKET: Final = "the receiver drops the packet"
CLIENT_DROPS: Final = "the client drops it"

# For `Note.tag`, where a later rule needs to know more than the code.
OUT_OF_STEP: Final = "out of step"  # the chunks do not add up
MISDIRECTED: Final = "misdirected"
DROPPED: Final = "dropped"  # the whole packet, for its token or its ack
HARMLESS: Final = "harmless"  # the path may have caused it, or it costs the receiver no message

# The lack of an answer explains nothing.
_SYMPTOMS: Final = (NO_REPLY.name, UNREACHABLE.name, OTHER_ADDRESS.name, CHUNK_STUCK.name)


def is_fault(note: Note) -> bool:
    """Whether it may explain why a connection goes no further."""
    return note.severity != "info" and note.code not in _SYMPTOMS


def first_fault(packet: Packet) -> Note | None:
    return next((note for note in packet.notes if is_fault(note)), None)


def first_tagged(packet: Packet, tag: str) -> Note | None:
    for note in packet.notes:
        if note.tag == tag:
            return note
    return None


class Fault(Serializable):
    """What an ending cites of a note. It holds no text from the wire, so it may outlive its packet."""

    def __init__(self, packet: Packet, note: Note) -> None:
        self.time, self.direction, self.tag = packet.time, packet.direction, note.tag
        self.name = "" if note.message is None else note.message.name
        self.clause = f"in frame {packet.frame}, {note.finding}"
        self.is_unknown = note.code == UNKNOWN_MESSAGE.name
        self.is_proof = not (self.is_unknown or note.code == TRUNCATED.name or note.tag == HARMLESS)
