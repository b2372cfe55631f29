"""Parses memory as gdb's `x/NNxb` and lldb show it: an address, perhaps a symbol, then `0x04 0x07`.

Rows whose addresses follow on are one packet. Any other line, such as a prompt, ends it.
"""

import re

from twdissect.capture.lines import excerpt
from twdissect.capture.pasted.text import bad_line

ROW = re.compile(
    r"^[ \t]*+(?P<address>0x[0-9a-f]{4,16})(?: <.{1,300}>)?:"
    r"(?P<values>(?:[ \t]++0x\w++)++|(?:\t-?\d++(?: '.{1,4}')?){2,}+)[ \t]*+$",
    re.IGNORECASE | re.MULTILINE,
)
BYTE = re.compile(r"0x[0-9a-f]{2}", re.IGNORECASE)
PROMPTS = "(gdb)", "(lldb)", "#", "//"


def is_memory_dump(text: str) -> bool:
    return bool(ROW.search(text))


def parse_memory_dump(text: str) -> list[bytes]:
    packets: list[bytearray] = []
    start = None  # the address of the packet that is being read
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        row = ROW.match(line)
        if row is None:
            if line and not line.startswith(PROMPTS):
                raise bad_line(number, f"{excerpt(line)} is not a row of the debugger's dump")
            start = None
            continue
        address, values = int(row["address"], 16), row["values"].split()
        if not all(map(BYTE.fullmatch, values)):
            raise bad_line(number, "the values are not single bytes in hex; in gdb, use `x/NNxb`")
        if start is None or address == start:
            packets.append(bytearray())
            start = address
        elif address != (expected := start + len(packets[-1])):
            raise bad_line(number, f"address {address:#x} should be {expected:#x}; a row is missing")
        packets[-1] += bytes(int(value, 16) for value in values)
    return list(map(bytes, packets))
