"""Warns at a packet that its receiver's source reads otherwise than its sender's source writes it."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

from twdissect.common.text import count_bytes
from twdissect.fields.registry import Registry
from twdissect.games.metin2.notes import PEER_MISMATCH
from twdissect.games.metin2.stream.events import FramedPacket
from twdissect.model.records import Message, Note


class PeerMismatch(NamedTuple):
    finding: str
    size: int  # that the receiver takes, if it is fixed and is not the sender's; else 0

    def note(self, framed: FramedPacket, message: Message) -> Note:
        receiver, sent = "server" if message.kind == "CG" else "client", len(framed.data)
        effect = f"the {receiver} misreads the packet"
        if self.size > sent:
            effect = f"the {receiver} reads {count_bytes(self.size - sent)} of the next packets as part of it"
        elif self.size:
            rest = framed.data[self.size :].lstrip(b"\0")  # a receiver skips zeros
            effect = f"the {receiver} takes {self.size:,} of its {count_bytes(sent)}, and "
            effect += (
                f"reads the byte at offset {sent - len(rest):,} as an opcode" if rest else "skips the zeros"
            )
            if rest and message.kind == "GC" and not framed.format.holds_secret and not framed.format.texts:
                effect += f" (header {rest[0]})"
        finding = f"the two sources disagree on {message.name}: {self.finding}"
        return PEER_MISMATCH.note(finding, effect, message)


# What --headers found, by kind and opcode.
DISAGREEMENTS: WeakKeyDictionary[Registry, dict[str, dict[int, PeerMismatch]]] = WeakKeyDictionary()
