"""JSON Lines: one object per packet. docs/json.md describes the keys."""

import re
from collections.abc import Iterable
from typing import Any

import msgspec

from twdissect.model import Message, Note, Packet

# msgspec escapes only what JSON forbids. These are controls, line breaks and changes of direction.
_OBEYED_BY_TERMINALS = "[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]"
_DELETE = 0x7F


def packet_object(packet: Packet) -> dict[str, Any]:
    shown = {
        "frame": packet.frame,
        "time": packet.time,
        "src": packet.src,
        "sport": packet.sport,
        "dst": packet.dst,
        "dport": packet.dport,
        "length": packet.length,
        "connection": packet.connection,
        "game": packet.game,
        "dialect": packet.dialect,
        "direction": packet.direction,
        "header": packet.header,
        "messages": [*map(_message_object, packet.messages)],
        "notes": [*map(_note_object, packet.notes)] if packet.notes else (),
    }
    if packet.extra:
        shown["extra"] = packet.extra.hex()
    return shown


def _object_with_hex(packet: Packet) -> dict[str, Any]:
    shown = packet_object(packet) | {"wire": packet.wire.hex()}
    if packet.plain:
        shown["plain"] = packet.plain.hex()
    return shown


def _note_object(note: Note) -> dict[str, Any]:
    return {"severity": note.severity, "code": note.code, "text": note.text}


def _message_object(message: Message) -> dict[str, Any]:
    shown = {
        "kind": message.kind,
        "id": message.id,
        "name": message.name,
        "size": message.size,
        "vital": message.vital,
        "resend": message.resend,
        "sequence": message.sequence,
        "fields": message.fields,
    }
    if message.vital is None:
        del shown["vital"], shown["resend"]
    if message.uncertain:
        shown["uncertain"] = True
    if snapshot := message.snapshot:
        shown["snapshot"] = {
            "tick": snapshot.tick,
            "crc_ok": snapshot.crc_ok,
            "removed": snapshot.removed,
            "items": msgspec.Raw(snapshot.items_json()),
        }
    return shown


class JsonLines:
    def __init__(self, adds_hex: bool = False, only_ascii: bool = False) -> None:
        self.adds_hex = adds_hex
        self.encode_lines = msgspec.json.Encoder().encode_lines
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
