"""Each note code once: its severity, what it means, and what to do about it.

The views and `explain` read this table. After a change, run docs/generate.py for the manual and the schema.
"""

from typing import NamedTuple

from twdissect.model.records import Message, Note, Severity


class NoteKind(NamedTuple):
    severity: Severity
    meaning: str
    advice: str


NOTE_KINDS = {
    "malformed": NoteKind(
        "error",
        "The bytes end early, overrun or do not decompress, or a size is impossible. All that came before is "
        "still shown.",
        "Compare the field above the note with what the sender meant to write.",
    ),
    "truncated": NoteKind(
        "warning",
        "The capture's snap length cut the packet. The receiver got all of it.",
        "Capture again with a larger snap length.",
    ),
    "unknown-message": NoteKind(
        "warning",
        "No layer has this id, UUID, opcode or item type.",
        "If the id is yours, add its layer with --load or --headers. If not, look at the packet before it.",
    ),
    "ambiguous-dialect": NoteKind(
        "info",
        "More than one dialect fits. The likeliest is used; --as chooses another.",
        "Start the capture before the client connects.",
    ),
    "missing-padding": NoteKind(
        "error",
        "A 0.7 token request lacks its 512 bytes, or a 0.6.5 connect has only some of them.",
        "Pad the request with zeros.",
    ),
    "unused-bits": NoteKind(
        "warning",
        "Unused header bits are set. 0.6.4 reads its two as the top of the ack.",
        "Check that the sender writes this dialect's header.",
    ),
    "token-mismatch": NoteKind(
        "error",
        "The token is not the one agreed for this connection, so the packet changes no state.",
        "Send the token of the frame that the note names.",
    ),
    "version-mismatch": NoteKind(
        "error",
        "The server's own packets show that it speaks another version than the client.",
        "Use a client of the server's version.",
    ),
    "no-reply": NoteKind(
        "warning",
        "A client keeps asking to connect, or asks for a server's info, and the capture holds no answer. "
        "Broadcasts do not count.",
        "Check the server's address, port, firewall and version.",
    ),
    "resend": NoteKind(
        "info",
        "A vital chunk came again. It is shown, and counts once.",
        "Nothing, unless there are many: then packets or their acks are being lost.",
    ),
    "sequence-gap": NoteKind(
        "info",
        "A vital chunk was skipped, so the receiver will ask for it.",
        "Look for its resend. Without one, only the capture lost it.",
    ),
    "snapshot-crc": NoteKind(
        "error",
        "The rebuilt snapshot does not match its CRC.",
        "Check the delta's base and its items' sizes with -V.",
    ),
    "snapshot-full": NoteKind(
        "info",
        "A snapshot is at the games' cap of 1,023 or 1,024 items, so the server may be leaving some out.",
        "Send fewer items, such as only those near the player.",
    ),
    "snapshot-base-missing": NoteKind(
        "info",
        "A snapshot's base is not in the capture. Items show as deltas, and with their values once they have "
        "been removed and sent again. It is said once, until a snapshot can be rebuilt.",
        "Start the capture before the client joins.",
    ),
    "removed-in-0.7": NoteKind(
        "info",
        "A 0.7 connection carries what 0.7 dropped: laser_damage, or sound 15, 21, 22 or 23 as sound_world.",
        "Leave it out when the client speaks 0.7.",
    ),
    "stream-gap": NoteKind(
        "warning",
        "TCP bytes are missing, or the capture starts inside a stream.",
        "Capture from before the connection opens, with a larger buffer.",
    ),
    "sequence-mismatch": NoteKind(
        "error",
        "A Metin2 sequence byte is not the one expected.",
        "Look for a packet that was sent without its sequence byte, or with two.",
    ),
    "encrypted": NoteKind(
        "warning",
        "A Metin2 stream is encrypted, and no key that is known opens it.",
        "For XTEA, give --key and capture the login too. Otherwise have the server print a traffic log.",
    ),
    "layout-mismatch": NoteKind(
        "info",
        "A Metin2 packet seems longer or shorter than its layer, or has bytes where its layer has none.",
        "Give the server's or the client's source with --headers.",
    ),
    "peer-mismatch": NoteKind(
        "warning",
        "By the two sources of --headers, a Metin2 packet's receiver reads it otherwise than it was sent.",
        "Make the two sides agree; `twdissect headers SERVER CLIENT` names the places.",
    ),
    "text-encoding": NoteKind(
        "info",
        "Metin2 text does not fit the code page. It is said once for a connection.",
        "Give the server's code page with --encoding.",
    ),
    "ignored-by-peer": NoteKind(
        "warning",
        "A packet, chunk or message is well-formed, but its receiver will drop it.",
        "Make the sender follow the rule that the note names.",
    ),
    "bad-ack": NoteKind(
        "error",
        "A peer acknowledges a chunk that was never sent. Frames that the capture lacks do not raise it.",
        "Acknowledge the sequence number of the last vital chunk that came in order.",
    ),
    "join-stalled": NoteKind(
        "warning",
        "A join stops short of the game. A capture that merely ends during a join does not raise it.",
        "Have the side that the note names send what it owes.",
    ),
    "chunk-stuck": NoteKind(
        "warning",
        "A vital chunk stays unacknowledged for seconds, though both sides go on sending.",
        "If it is sent again and again, look for a size limit on the path. Else look at its sender.",
    ),
    "unreachable": NoteKind(
        "warning",
        "An ICMP error says that a packet was not delivered, or a TCP connection cannot be opened.",
        "Check that the peer runs and listens on that address and port, and that no firewall rejects it.",
    ),
    "other-address": NoteKind(
        "warning",
        "An answer comes from another address than was asked, or a peer's address or port has changed.",
        "Bind the server to the address that its clients use. For a client, look at its NAT.",
    ),
    "incomplete-info": NoteKind(
        "warning",
        "A server's info lacks parts or clients.",
        "Check that every part is sent, and that the counts match the clients listed.",
    ),
    "stall": NoteKind(
        "info",
        "One side of a running game was silent for over a second.",
        "See `stats` for when it happened, and for the ping around it.",
    ),
    "flood": NoteKind(
        "warning",
        "A server got at least 200 info requests, connects or junk packets, at 50 a second or more. Only "
        "`stats` raises it.",
        "Limit their rate in the firewall. The senders' addresses may be forged, to aim the answers at them.",
    ),
    "duplicate": NoteKind(
        "info",
        "The capture holds this frame twice. It is no resend, and changes no state.",
        "Capture on one interface, not on a bridge, a mirror port or `any`.",
    ),
}


def note(
    code: str, finding: str, consequence: str = "", message: Message | None = None, field: str = ""
) -> Note:
    """`finding` says what is wrong, and `consequence` what the peer does about it, or what would help."""
    text = f"{finding}; {consequence}" if consequence else finding
    return Note(NOTE_KINDS[code].severity, code, text, message, field, finding)
