"""The packets on which a server and a client disagree, each with its cause.

Two structs agree if their numbers and texts have the same sizes in the same order, whatever their names and
however they are nested. Where they do not, their members are lined up by name to find those at fault.
"""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from twdissect.common.text import count_bytes
from twdissect.cpp.layouts import Member, Record, Repeated, Scalar, Type, is_pointer
from twdissect.games.metin2.source.fork import Fork
from twdissect.games.metin2.source.listings import Listing
from twdissect.games.metin2.source.naming import label_of
from twdissect.games.metin2.source.packets import ForkPacket
from twdissect.games.metin2.source.side import CLIENT, SERVER

_OTHER = {SERVER: CLIENT, CLIENT: SERVER}


class Disagreement(NamedTuple):
    packet: ForkPacket
    finding: str
    causes: list[str]


def disagreements(fork: Fork) -> list[Disagreement]:
    found: list[Disagreement] = []
    for packet in fork.packets:
        if packet.kind != "GG" and not packet.is_leftover:
            found += filter(None, [_of_opcode(packet, fork) or _of_layout(packet, fork)])
    return found


def _of_opcode(packet: ForkPacket, fork: Fork) -> Disagreement | None:
    sender = packet.listings[0]
    receiver = fork.tables[_OTHER[sender.role]]
    if sender.kind != receiver.side.receives or not _is_used(sender, fork):
        return None
    if any(each.is_in_table for each in packet.listings):
        return None
    role, theirs = receiver.side.role, [each for each in receiver.listings if each.kind == packet.kind]
    for other in theirs:
        is_same = other.known == sender.known if sender.known else other.short_name == sender.short_name
        if is_same and other.opcode != sender.opcode:
            finding = f"the opcode is {sender.opcode} on the {sender.role} and {other.opcode} on the {role}"
            places = [f"{each.constant}, {each.place}" for each in (sender, other)]
            return Disagreement(packet, finding, [*_shifted_by(sender, other, fork), *places])
    if packet.ours or not sender.struct or not any(each.is_in_table for each in theirs):
        return None  # the classic side connections and dead opcodes are in no table
    taken = next((each for each in theirs if each.opcode == packet.opcode and each.is_in_table), None)
    finding = f"the {role} takes it for {taken.constant}" if taken else f"the {role}'s table lacks it"
    return Disagreement(
        packet, f"the {sender.role} sends it, but {finding}", [f"{sender.constant}, {sender.place}"]
    )


def _shifted_by(one: Listing, other: Listing, fork: Fork) -> list[str]:
    """An enum counts on by itself, so a constant that one side lacks moves all after it."""
    lower, higher = sorted((one, other), key=lambda each: each.opcode)
    opcodes = {
        each.short_name: each.opcode for each in fork.tables[lower.role].listings if each.kind == one.kind
    }
    by_opcode = {each.opcode: each for each in fork.tables[higher.role].listings if each.kind == one.kind}
    opcode, shift = higher.opcode - 1, higher.opcode - lower.opcode
    while (before := by_opcode.get(opcode)) and opcodes.get(before.short_name) == opcode - shift:
        opcode -= 1
    if before is None or before.short_name in opcodes:
        return []
    return [f"only the {higher.role} has {before.constant} before it, {before.place}"]


def _of_layout(packet: ForkPacket, fork: Fork) -> Disagreement | None:
    structs = {each.role: each.struct for each in packet.listings if each.struct and _is_used(each, fork)}
    if len(structs) < 2 or any(
        is_pointer(member.type) for each in structs.values() for member in each.members
    ):
        return None
    server, client = structs[SERVER], structs[CLIENT]
    if _shape(server) == _shape(client):
        return None
    has_tail = bool(packet.layer and packet.layer.length_type)
    shorter, longer = sorted((_shape(server), _shape(client)), key=len)
    is_header_only = (
        len(min(server.members, client.members, key=len)) <= 2 and longer[: len(shorter)] == shorter
    )
    if has_tail and is_header_only and server.name != client.name:
        return None  # one side has a struct for the header alone, and reads or writes the rest apart
    names = server.name if server.name == client.name else f"{server.name} / {client.name}"
    if server.size == client.size:
        finding = f"{names} has {count_bytes(server.size)} on both sides, laid out differently"
    else:
        finding = f"{names} has {count_bytes(server.size)} on the server and {client.size} on the client"
    return Disagreement(
        packet, finding, [*dict.fromkeys(_causes(server, client, "")), *_places(server, client)]
    )


def _is_used(listing: Listing, fork: Fork) -> bool:
    """Without the sender's .cpp files, each packet that has a struct may be sent."""
    if listing.is_in_table or fork.tables[listing.role].side.programs:
        return listing.is_in_table or listing.is_sent
    return bool(listing.struct)


def _places(server: Record, client: Record) -> list[str]:
    return [f"server: {server.place}", f"client: {client.place}"]


def _shape(type_: Type) -> list[int]:
    """The sizes of its numbers in order; adjacent single bytes count as one, as text and filler do."""
    merged = []
    for is_byte, group in groupby(_sizes(type_), lambda size: size == 1):
        sizes = list(group)
        merged += [-sum(sizes)] if is_byte else sizes
    return merged


def _sizes(type_: Type) -> list[int]:
    if isinstance(type_, Repeated):
        return _sizes(type_.element) * type_.count
    if isinstance(type_, Scalar):
        return [type_.size]
    if type_.is_union:
        return [1] * type_.size
    return [size for member in type_.members for size in _sizes(member.type)]


def _causes(server: Type, client: Type, path: str) -> Iterator[str]:
    if isinstance(server, Repeated) and isinstance(client, Repeated):
        if server.count != client.count:
            yield f"{path} has {server.count} elements on the server and {client.count} on the client"
            yield from _constants(server, client)
        if _shape(server.element) != _shape(client.element):
            yield from _causes(server.element, client.element, f"{path}[]")
    elif isinstance(server, Record) and isinstance(client, Record):
        for on_server, on_client in _lined_up(server, client):
            member = on_server or on_client
            name = f"{path}.{member.name or 'padding'}".lstrip(".") if member else ""
            if on_server and on_client:
                if _shape(on_server.type) != _shape(on_client.type):
                    yield from _causes(on_server.type, on_client.type, name)
            elif member:
                under = f", under {member.condition}" if member.condition else ""
                role = SERVER if on_server else CLIENT
                yield f"only the {role} has {name} there ({count_bytes(member.type.size)}){under}"
    else:
        yield f"{path} has {count_bytes(server.size)} on the server and {client.size} on the client"


def _constants(server: Repeated, client: Repeated) -> Iterator[str]:
    """The most basic one that differs, or else what each side's count is made of."""
    for name, value in server.constants.items():
        if client.constants.get(name, value) != value:
            yield f"{name} is {value} on the server and {client.constants[name]} on the client"
            return
    for role, own, other in ((SERVER, server, client), (CLIENT, client, server)):
        if names := [name for name in own.constants if name not in other.constants]:
            yield f"{names[-1]} is {own.constants[names[-1]]} on the {role}"


def _lined_up(server: Record, client: Record) -> Iterator[tuple[Member | None, Member | None]]:
    """By name; and between equal names by size, since the sides often name one member differently."""
    labels = [
        [label_of(member.name).replace("_", "") for member in each.members] for each in (server, client)
    ]
    for _, start, end, other_start, other_end in SequenceMatcher(
        None, labels[0], labels[1], autojunk=False
    ).get_opcodes():
        left, right = list(server.members[start:end]), list(client.members[other_start:other_end])
        while left and right:
            longer = max(left, right, key=len)
            is_extra = len(left) != len(right) and (
                longer[0].condition or left[0].type.size != right[0].type.size
            )
            if not is_extra:
                yield left.pop(0), right.pop(0)
            else:
                yield (left.pop(0), None) if longer is left else (None, right.pop(0))
        yield from ((member, None) for member in left)
        yield from ((None, member) for member in right)
