"""Parses hex dumps with an offset before each row, as from tcpdump, xxd, hexdump -C and Wireshark.

Offset 0 starts a packet, and every later offset must match the bytes so far. A row's text column may
itself look like hex, so it is recognised by comparing it with the bytes before it.
"""

import re

from twdissect.capture.lines import excerpt
from twdissect.capture.pasted.text import MAX_PASTED_BYTES, Warn, bad_line
from twdissect.common.text import as_ascii

MAX_ROW_LENGTH = 1100  # xxd's widest, of 256 bytes
FULL_ROW_BYTES = 16

# Without a colon, an offset differs from plain hex only by the single bytes after it.
OFFSET = r"[ \t]*+(?:0x)?(?P<offset>[0-9a-f]{4,16})(?P<gap>:[ \t]++|[ \t]++(?=[0-9a-f]{2}(?!\S)))"
ROW = re.compile(rf"^{OFFSET}(?P<columns>[0-9a-f]{{2}}\w*+(?!\S).*)", re.IGNORECASE | re.MULTILINE)
GROUP = re.compile(r"(?P<digits>(?:[0-9a-f]{2})++)(?P<gap>\s+|$)", re.IGNORECASE)
LONE_OFFSET = re.compile(r"[0-9a-f]{4,16}", re.IGNORECASE)
BROKEN_ROW = re.compile(
    r"\S++\s++(?:(?:[0-9a-f]{2}){1,2} ){3}(?!.*=)|(?:0x)?0[0-9a-f]{3,15}(?::|  )", re.IGNORECASE
)
OTHER_NOTATION = re.compile(
    r"(?:[0-9a-f]{2}[ ,:-]{0,2})++$|[^:]*?(?:\\x[0-9a-f]{2}|0x[0-9a-f]{2}, ?0x|<Buffer )|(?:\.\.\.|…)$",
    re.IGNORECASE,
)
FOLLOWED_STREAM = re.compile(r"\s*[0-9A-F]{8}  \w")
DERIVED_BYTES = re.compile(r"(?!Frame |Packet )\w.* \(\d+ bytes?\):")  # such as "Reassembled TCP (9 bytes):"


def is_dump(text: str) -> bool:
    return any(int(row["offset"], 16) == 0 or row["gap"] != " " for row in ROW.finditer(text))


def parse_dump(text: str, warn: Warn) -> list[bytes]:
    if (only_row := ROW.fullmatch(text.strip())) and only_row["gap"] == " ":
        warn(f"{only_row['offset']} was read as an offset; if it is data, take out the space after it")
    dump, skipping = _Dump(warn), False
    for number, line in enumerate(text.split("\n"), 1):
        dump.line, stripped = number, line.strip()
        if row := ROW.match(line):
            if not skipping:
                dump.add_row(row)
        elif stripped == "*":
            dump.repeats = True
        elif dump.packets and LONE_OFFSET.fullmatch(stripped):
            dump.advance_to(int(stripped, 16))
        elif BROKEN_ROW.match(stripped) or OTHER_NOTATION.match(stripped):
            raise bad_line(number, f"{excerpt(stripped)} is not a row of this dump")
        else:  # a summary of the next packet, or a heading
            skipping = bool(DERIVED_BYTES.fullmatch(stripped))
    return dump.finish()


class _Dump:
    def __init__(self, warn: Warn) -> None:
        self.packets: list[bytearray] = []
        self.line = 0
        self.repeats = False  # a "*" stands for the last row again, up to the next offset
        self._warn = warn
        self._offset = self._indent = 0
        self._last_row = b""
        self._repeated_bytes = 0
        self._has_warned = False

    def add_row(self, row: re.Match[str]) -> None:
        offset = int(row["offset"], 16)
        if not self.packets and offset:
            self._warn_once(
                f"the dump starts at offset {offset:#x}, so the packet's first bytes may be missing"
            )
        if offset == 0 or not self.packets or self._is_next_in_followed_stream(row, offset):
            self._end_packet()
            self.packets.append(bytearray())
            self._offset = offset
        self.advance_to(offset)
        self._last_row = self._row_bytes(row["columns"].rstrip())
        self.packets[-1] += self._last_row
        self._offset += len(self._last_row)
        self._indent = row.start("offset")

    def _is_next_in_followed_stream(self, row: re.Match[str], offset: int) -> bool:
        """Wireshark's "Follow Stream" counts on from packet to packet, and indents one direction."""
        turned = row.start("offset") != self._indent and offset != self._offset
        if not FOLLOWED_STREAM.match(row[0]) or not (turned or len(self._last_row) < FULL_ROW_BYTES):
            return False
        self._warn_once("in a followed stream, a packet that ends on a full row may be joined to the next")
        return True

    def advance_to(self, offset: int) -> None:
        count, remainder = divmod(offset - self._offset, len(self._last_row) or 1)
        if self.repeats and count > 0 and not remainder:
            self._repeated_bytes += offset - self._offset
            if self._repeated_bytes > MAX_PASTED_BYTES:
                raise bad_line(
                    self.line, f"the repeated rows are over the limit of {MAX_PASTED_BYTES:,} bytes"
                )
            self.packets[-1] += self._last_row * count
        elif offset != self._offset:
            cause = f"offset {offset:#x} should be {self._offset:#x}; a row is missing or damaged"
            raise bad_line(self.line, cause)
        self._offset, self.repeats = offset, False

    def finish(self) -> list[bytes]:
        self._end_packet()
        return list(map(bytes, self.packets))

    def _end_packet(self) -> None:
        if self.repeats and self.packets:
            raise bad_line(self.line, "no offset follows the '*', so the packet's length is unknown")

    def _row_bytes(self, columns: str) -> bytes:
        if len(columns) > MAX_ROW_LENGTH:
            raise bad_line(self.line, f"a row is over the limit of {MAX_ROW_LENGTH:,} characters")
        data, text = b"", columns
        spacing_is_lost = "  " not in columns  # as in text copied from a web page
        while group := GROUP.match(text):
            data, text = data + bytes.fromhex(group["digits"]), text[group.end() :]
            if not text or ((spacing_is_lost or group["gap"] != " ") and _is_text_column(text, data)):
                return data
            if len(group["gap"]) > 2:
                break
        set_apart = columns.removesuffix(text).endswith(("  ", "\t"))
        if not set_apart or len(text) > len(data) + 2:
            raise bad_line(self.line, f"{excerpt(text)} is neither hex nor the row's text column")
        self._warn_once("the text column does not match the hex; the hex was used as written")
        return data

    def _warn_once(self, text: str) -> None:
        if not self._has_warned:
            self._warn(f"line {self.line}: {text}")
        self._has_warned = True


def _is_text_column(text: str, data: bytes) -> bool:
    text = text.replace(" ", "").replace("·", ".")
    if len(text) > len(data) + 2:
        return False
    spelled = as_ascii(data)
    ways = spelled.replace(" ", ""), spelled.replace(" ", ".")  # tcpdump shows a space as a dot
    return text in ways or (text[0] + text[-1] in ("||", "><") and text[1:-1] in ways)
