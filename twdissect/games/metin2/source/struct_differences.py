"""How the server's struct differs from the client's.

Two structs agree if their numbers and texts have the same sizes in the same order, whatever their names and
however they are nested. Where they do not, their members are lined up by name to find those at fault.
"""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby

from twdissect.common.text import count_bytes
from twdissect.cpp.layouts import Member, Record, Repeated, Scalar, Type, innermost, is_pointer
from twdissect.games.metin2.source.naming import label_of
from twdissect.games.metin2.source.side import CLIENT, SERVER


def difference(server: Record, client: Record) -> tuple[str, list[str]] | None:
    """What to say after the struct's name, and the causes."""
    if any(is_pointer(member.type) for member in (*server.members, *client.members)):
        return None
    causes = [*(_swapped(server, client) if shape(server) == shape(client) else _causes(server, client, ""))]
    if not causes and shape(server) == shape(client):
        return None
    if server.size == client.size:
        finding = f"has {count_bytes(server.size)} on both sides, laid out differently"
    else:
        finding = f"has {count_bytes(server.size)} on the server and {client.size} on the client"
    return finding, [*dict.fromkeys(causes), f"server: {server.place}", f"client: {client.place}"]


def _swapped(server: Record, client: Record) -> Iterator[str]:
    """Members that both sides name alike, in another order."""
    labels = _labels(server), _labels(client)
    if len(labels[0]) == len(labels[1]):
        for ours, theirs, label, other in zip(server.members, client.members, *labels, strict=True):
            if label != other and label in labels[1] and other in labels[0]:
                yield f"the server has {ours.name} where the client has {theirs.name}"
            elif isinstance(inner := innermost(ours.type), Record) and isinstance(
                other_inner := innermost(theirs.type), Record
            ):
                yield from _swapped(inner, other_inner)


def _labels(struct: Record) -> list[str]:
    return [label_of(member.name).replace("_", "") for member in struct.members]


def shape(type_: Type) -> list[int]:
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
        if shape(server.element) != shape(client.element):
            yield from _causes(server.element, client.element, f"{path}[]")
    elif isinstance(server, Record) and isinstance(client, Record):
        for on_server, on_client in _lined_up(server, client):
            member = on_server or on_client
            name = f"{path}.{member.name or 'padding'}".lstrip(".") if member else ""
            if on_server and on_client:
                if shape(on_server.type) != shape(on_client.type):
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
    for _, start, end, other_start, other_end in SequenceMatcher(
        None, _labels(server), _labels(client), autojunk=False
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
