"""The hex dump that -x adds. It is always raw: nothing in it is masked."""

from collections.abc import Iterator

from twdissect.common.text import as_ascii
from twdissect.model.records import Packet
from twdissect.outputs.look import Look

BYTES_PER_ROW = 16


def dumps(packet: Packet, look: Look) -> list[tuple[str, int, list[str]]]:
    """The title, the size and the rows of each dump."""
    wanted = [("wire", packet.wire)]
    if packet.plain:
        wanted.append(("plain", packet.plain))
    return [(title, len(data), list(_rows(data, look))) for title, data in wanted]


def _rows(data: bytes, look: Look) -> Iterator[str]:
    faint, half = look.pens["faint"], BYTES_PER_ROW // 2
    for offset in range(0, len(data), BYTES_PER_ROW):
        row = data[offset : offset + BYTES_PER_ROW]
        digits = f"{row[:half].hex(' ')}  {row[half:].hex(' ')}"
        yield f"{faint(f'{offset:04x}')}  {digits:{3 * BYTES_PER_ROW}}  {faint(as_ascii(row))}"
