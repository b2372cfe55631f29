"""JSON Lines: one object per packet."""

import re
from collections.abc import Iterable

from msgspec import UNSET, Raw
from msgspec.json import Encoder

from twdissect.model.records import Message, Note, Packet
from twdissect.outputs.hexdump import masked_hex
from twdissect.outputs.json_objects import MessageObject, NoteObject, PacketObject, SnapshotObject

# msgspec escapes only what JSON forbids. These are controls, line breaks and changes of direction.
_OBEYED_BY_TERMINALS = "[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]"
_DELETE = 0x7F


def packet_object(packet: Packet) -> PacketObject:
    return PacketObject(
        packet.frame,
        packet.time,
        packet.src,
        packet.sport,
        packet.dst,
        packet.dport,
        packet.length,
        packet.connection,
        packet.game,
        packet.dialect,
        None if packet.is_direction_open else packet.direction,
        packet.header,
        [_message_object(message) for message in packet.messages],
        [*map(_note_object, packet.notes)] if packet.notes else (),
        packet.extra.hex() if packet.extra else UNSET,
    )


def _object_with_hex(packet: Packet) -> PacketObject:
    shown = packet_object(packet)
    shown.wire = masked_hex(packet, "wire", packet.wire)
    shown.plain = masked_hex(packet, "plain", packet.plain) or UNSET
    return shown


def _note_object(note: Note) -> NoteObject:
    return NoteObject(note.severity, note.code, note.text)


def _message_object(message: Message) -> MessageObject:
    vital, snapshot = message.vital, message.snapshot
    return MessageObject(
        message.kind,
        message.id,
        message.name,
        message.size,
        UNSET if vital is None else vital,
        UNSET if vital is None else message.resend is True,
        message.sequence,
        message.fields,
        True if message.uncertain else UNSET,
        UNSET
        if snapshot is None
        else SnapshotObject(snapshot.tick, snapshot.crc_ok, snapshot.removed, Raw(snapshot.items_json())),
    )


class JsonLines:
    def __init__(self, adds_hex: bool = False, only_ascii: bool = False) -> None:
        self.adds_hex = adds_hex
        self.encode_lines = Encoder().encode_lines
        self.escaped = re.compile("[^\0-~]" if only_ascii else _OBEYED_BY_TERMINALS)

    def lines(self, packets: Iterable[Packet]) -> bytes:
        text = self.encode_lines(map(_object_with_hex if self.adds_hex else packet_object, packets))
        return text if _is_safe(text) else b"\n".join(map(self._made_safe, text.split(b"\n")))

    def _made_safe(self, line: bytes) -> bytes:
        return line if _is_safe(line) else self.escaped.sub(_escape, line.decode()).encode()


def _is_safe(text: bytes) -> bool:
    return text.isascii() and _DELETE not in text


def _escape(match: re.Match[str]) -> str:
    units = match[0].encode("utf-16-be").hex(" ", 2).split()
    return "".join(f"\\u{unit}" for unit in units)
