"""The hex dump that -x adds. Each byte that would give a secret away is `**`."""

import re
from collections.abc import Iterator

from twdissect.common.text import as_ascii
from twdissect.model.records import Packet
from twdissect.outputs.theme import Pen

BYTES_PER_ROW = 16


def dumps(packet: Packet, faint: Pen) -> list[tuple[str, int, list[str]]]:
    """The title, the size and the rows of each dump."""
    buffers = [("wire", packet.wire), ("plain", packet.plain)] if packet.plain else [("wire", packet.wire)]
    return [(name, len(data), [*_rows(masked_hex(packet, name, data), faint)]) for name, data in buffers]


def masked_hex(packet: Packet, name: str, data: bytes) -> str:
    """Of the packet's buffer `name`, which is `data`."""
    digits = data.hex()
    for span in packet.secrets:
        if span.buffer == name:
            digits = digits[: 2 * span.start] + "**" * (span.end - span.start) + digits[2 * span.end :]
    return digits


def _rows(masked: str, faint: Pen) -> Iterator[str]:
    pairs, half = re.findall("..", masked), BYTES_PER_ROW // 2
    text = as_ascii(bytes.fromhex(masked.replace("**", b"*".hex())))
    for offset in range(0, len(pairs), BYTES_PER_ROW):
        row = pairs[offset : offset + BYTES_PER_ROW]
        digits = f"{' '.join(row[:half])}  {' '.join(row[half:])}"
        characters = text[offset : offset + BYTES_PER_ROW]
        yield f"{faint(f'{offset:04x}')}  {digits:{3 * BYTES_PER_ROW}}  {faint(characters)}"
