"""What a note code is, and the codes that are no one game's. A game declares its own in its `notes.py`.

After a change to any code, run `python -m docs.generate` for the manual and the schema.
"""

from typing import Final

from twdissect.model.records import Message, Note, Packet, Severity


class NoteCode:
    def __init__(self, name: str, severity: Severity, meaning: str, advice: str) -> None:
        self.name, self.meaning, self.advice = name, meaning, advice
        self.severity: Severity = severity

    def note(
        self, finding: str, consequence: str = "", message: Message | None = None, field: str = ""
    ) -> Note:
        """`finding` says what is wrong, and `consequence` what the peer does about it, or what would help."""
        text = f"{finding}; {consequence}" if consequence else finding
        return Note(self.severity, self.name, text, message, field, finding)

    def add(
        self,
        packet: Packet,
        finding: str,
        consequence: str = "",
        message: Message | None = None,
        field: str = "",
    ) -> Note:
        note = self.note(finding, consequence, message, field)
        packet.notes.append(note)
        return note

    def first_in(self, packet: Packet) -> Note | None:
        for note in packet.notes:
            if note.code == self.name:
                return note
        return None


def codes_in(module: object) -> list[NoteCode]:
    """Those that are constants of the module, so that a new code needs no entry in a list."""
    return [each for each in vars(module).values() if isinstance(each, NoteCode)]


MALFORMED: Final = NoteCode(
    "malformed",
    "error",
    "The bytes end early, overrun or do not decompress, or a size is impossible. All that came before is "
    "still shown.",
    "Compare the field above the note with what the sender meant to write.",
)
TRUNCATED: Final = NoteCode(
    "truncated",
    "warning",
    "The capture's snap length cut the packet. The receiver got all of it.",
    "Capture again with a larger snap length.",
)
UNKNOWN_MESSAGE: Final = NoteCode(
    "unknown-message",
    "warning",
    "No layer has this id, UUID, opcode or item type.",
    "If the id is yours, add its layer with --load or --headers. If not, look at the packet before it.",
)
NO_REPLY: Final = NoteCode(
    "no-reply",
    "warning",
    "A client keeps asking to connect, or asks for a server's info, and the capture holds no answer. "
    "Broadcasts do not count.",
    "Check the server's address, port, firewall and version.",
)
UNREACHABLE: Final = NoteCode(
    "unreachable",
    "warning",
    "An ICMP error says that a packet was not delivered, or a TCP connection cannot be opened.",
    "Check that the peer runs and listens on that address and port, and that no firewall rejects it.",
)
FLOOD: Final = NoteCode(
    "flood",
    "warning",
    "A server got at least 200 info requests, connects or junk packets, at 50 a second or more. Only "
    "`stats` raises it.",
    "Limit their rate in the firewall. The senders' addresses may be forged, to aim the answers at them.",
)
DUPLICATE: Final = NoteCode(
    "duplicate",
    "info",
    "The capture holds this frame twice. It is no resend, and changes no state.",
    "Capture on one interface, not on a bridge, a mirror port or `any`.",
)
