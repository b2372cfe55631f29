"""JSON Lines: one object per packet. docs/json.md describes the keys."""

from typing import Any

import msgspec

from twdissect.model import Message, Packet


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
        "notes": packet.notes
        and [{"severity": each.severity, "code": each.code, "text": each.text} for each in packet.notes],
    }
    if packet.extra:
        shown["extra"] = packet.extra.hex()
    return shown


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
    if snapshot := message.snapshot:
        shown["snapshot"] = {
            "tick": snapshot.tick,
            "crc_ok": snapshot.crc_ok,
            "removed": snapshot.removed,
            "items": snapshot.items,
        }
    return shown


def json_line(packet: Packet) -> bytes:
    return msgspec.json.encode(packet_object(packet)) + b"\n"
