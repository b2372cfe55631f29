"""The hex dump that -x adds. Each byte that would give a secret away is `**`."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from twdissect.common.text import as_ascii
from twdissect.model.records import Packet

if TYPE_CHECKING:  # JSON does without rich
    from twdissect.outputs.rendering import RenderOptions

BYTES_PER_ROW = 16


def dumps(packet: Packet, options: "RenderOptions") -> list[tuple[str, int, list[str]]]:
    """The title, the size and the rows of each dump."""
    return [(name, len(data), list(_rows(packet, name, data, options))) for name, data in _buffers(packet)]


def masked_hex(packet: Packet, name: str, data: bytes) -> str:
    """Of the packet's buffer `name`, which is `data`."""
    digits = data.hex()
    for span in packet.secrets:
        if span.buffer == name:
            digits = digits[: 2 * span.start] + "**" * (span.end - span.start) + digits[2 * span.end :]
    return digits


def _buffers(packet: Packet) -> list[tuple[str, bytes]]:
    return [("wire", packet.wire), ("plain", packet.plain)] if packet.plain else [("wire", packet.wire)]


def _rows(packet: Packet, name: str, data: bytes, options: "RenderOptions") -> Iterator[str]:
    faint, half = options.pens["faint"], BYTES_PER_ROW // 2
    pairs = re.findall("..", masked_hex(packet, name, data))
    text = as_ascii(bytes.fromhex("".join(pairs).replace("**", b"*".hex())))
    for offset in range(0, len(data), BYTES_PER_ROW):
        row = pairs[offset : offset + BYTES_PER_ROW]
        digits = f"{' '.join(row[:half])}  {' '.join(row[half:])}"
        characters = text[offset : offset + BYTES_PER_ROW]
        yield f"{faint(f'{offset:04x}')}  {digits:{3 * BYTES_PER_ROW}}  {faint(characters)}"
