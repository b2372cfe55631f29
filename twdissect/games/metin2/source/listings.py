"""What one side says of an opcode, and which of our packets that is.

A packet is one of ours by its constant's name, so a fork may renumber it, or give its number to another.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from twdissect.common.user_files import SourceLocation
from twdissect.cpp.layouts import Record, Scalar
from twdissect.cpp.problems import UnknownLayout

CONSTANT = re.compile(r"(?:\w+::)*?(?:HEADER_(CG|GC|GG)_|(CG|GC|GG)::)(\w+)")
_LENGTH = re.compile(r"(m_)?(w|dw|u|us|s|i)?_?(buf|packet|dynamicpacket)?_?(size|len|length)")


@dataclass
class Listing:
    """One side's word on one opcode."""

    role: str
    kind: str
    opcode: int
    constant: str
    place: SourceLocation
    known: str = ""  # our name for the packet
    struct: Record | None = None
    problem: UnknownLayout | None = None
    is_in_table: bool = False
    is_sent: bool = False
    is_dynamic: bool | None = None
    has_tail: bool = False  # the sender's code makes its length more than the struct's size
    is_sequenced: bool | None = None
    reads_more: SourceLocation | None = None  # where the server takes bytes that the struct does not have

    @property
    def short_name(self) -> str:
        found = CONSTANT.fullmatch(self.constant)
        return found[3] if found else self.constant


def name_known(listings: list[Listing], opcodes: Mapping[str, int], aliases: Mapping[str, str]) -> None:
    """Sets `known`. A constant that may be either of two packets goes to the one with its number."""
    free = {listing.short_name: listing for listing in listings}
    ours = {opcode: name for name, opcode in opcodes.items()}
    names = [name for name in dict.fromkeys([*aliases, *opcodes]) if name in opcodes]
    for is_renumbered in (False, True):
        for name in list(names):
            constant = next(filter(free.__contains__, [*aliases.get(name, "").split(), name.upper()]), None)
            if constant and (is_renumbered or free[constant].opcode == opcodes[name]):
                free.pop(constant).known = name
                names.remove(name)
    for listing in free.values():  # under a name of the fork's own, at the classic opcode
        name = ours.get(listing.opcode, "")
        if name in names and set(name.upper().split("_")) <= set(listing.short_name.split("_")):
            listing.known = name
            names.remove(name)


def has_length(struct: Record) -> bool:
    """Whether a length follows the opcode, as far as a name tells."""
    second = struct.members[1] if len(struct.members) > 1 else None
    if not (second and isinstance(second.type, Scalar)):
        return False
    return second.type.size > 1 and bool(_LENGTH.fullmatch(second.name.lower()))
