"""Warns where a filter means one thing here and another in Wireshark."""

import re
from collections.abc import Callable, Iterator, Sequence

from twdissect.filter.lookups import Highlight, Search
from twdissect.filter.syntax import Word
from twdissect.filter.value_types import HEX, TEXT, NumberType, ValueType, hex_bytes
from twdissect.model.records import Packet

Warn = Callable[[str], None]

_OCTAL = re.compile(r"[-+]?0[0-7]{1,30}")
_ESCAPES = re.compile(r"\\(x[89a-fA-F][0-9a-fA-F]|.)", re.DOTALL)


def about_value(word: Word, relation: str, types: list[ValueType], is_a_name: bool) -> Iterator[str]:
    """`types` are those that took the word. A warning repeats no text, which might be a password."""
    where = f"column {word.column}"
    is_number = any(isinstance(each, NumberType) for each in types) and not word.is_quoted
    if is_number and _OCTAL.fullmatch(word.text) and int(word.text) != int(word.text, 8):
        yield f"{where}: this number is decimal here and octal in Wireshark; leave out the leading 0"
    if HEX in types and word.is_quoted and relation != "matches" and hex_bytes(word.text):
        yield f"{where}: this is hex here and text in Wireshark; leave out the quotes, or use matches"
    if is_a_name and TEXT in types:
        yield f"{where}: this is text here and a field in Wireshark; quote it, or write ${{{word.text}}}"
    for escape in _ESCAPES.findall(word.escaped):
        if len(escape) > 1 and HEX not in types:
            yield f"{where}: \\{escape} is a character here and a byte in Wireshark; type the character"
            return
        if relation != "matches" and escape in "01234567abfv":
            yield f"{where}: \\{escape} is no escape here, as it is in Wireshark; write it as \\xNN"
            return


def on_first_difference(
    search: Search, in_wireshark: Callable[[Packet], object], warning: str, warn: Warn
) -> Search:
    """The search, which warns once of a packet that it finds and Wireshark would not."""
    has_warned = False

    def warning_search(packet: Packet) -> Sequence[Highlight]:
        nonlocal has_warned
        hits = search(packet)
        if hits and not has_warned and not in_wireshark(packet):
            has_warned = True
            warn(f"frame {packet.frame} matches here and not in Wireshark: {warning}")
        return hits

    return warning_search
