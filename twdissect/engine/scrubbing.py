"""What `--scrub` asks of a game, and the overwriting of fields that all games share.

A message is walked field by field with its layer, so a user's layers are covered too. Numbers stay. Secrets,
addresses, text and raw bytes are overwritten, unless the game lists the field as harmless. Nothing changes
its length, and zeros stay where they are, so the message is framed and read as before.

Where a message may have been misread, its numbers might really be text. Then they lose whatever looks like
text, and no field counts as harmless.
"""

import re
from collections.abc import Container, Iterable, Mapping
from functools import cache, lru_cache
from typing import Literal, Protocol

from msgspec import Struct

from twdissect.fields.composites import Array, Nested, fixed_size
from twdissect.fields.field import WireField
from twdissect.fields.foreign import fields_of
from twdissect.fields.layer import Layer
from twdissect.fields.node import Buffer, Node
from twdissect.fields.numbers import Integer
from twdissect.fields.strings import Address, Text
from twdissect.fields.walker import layer_nodes
from twdissect.model.records import NOTHING, Message, Packet, Part
from twdissect.model.settings import Settings

FILLER = b"x"
MAX_CACHED_PARTS, LONGEST_CACHED_PART = 4096, 1024  # a server sends each client the same lines and lists
EVERYTHING = re.compile(rb"(.+)", re.DOTALL)

_PUNCTUATION = re.compile(rb"(^/|[\r\n]+$)")  # what marks a command, or ends a line
_DECIMAL = re.compile(rb"-?\d{1,11}\0")
_LIKE_TEXT = re.compile(rb"[ -~]{4,}")
_ADDRESS_LABEL = re.compile(r"(^|_)(ip|addr|address)$")
_DOUBTING_NOTES = ("malformed", "layout-mismatch")

Treatment = Literal["secret", "text", "address", "unexplained", "kept"]


class Changes(dict[tuple[Treatment, str], int]):
    """Counts fields by their name, and unexplained bytes. A `Counter` takes ten times as long to make."""

    __slots__ = ()

    def __missing__(self, key: object) -> int:
        return 0

    def add(self, other: Mapping[tuple[Treatment, str], int]) -> None:
        for key, count in other.items():
            self[key] += count


class Pseudonyms(Protocol):
    def text_number(self, text: bytes) -> int:
        """The same for the same text, throughout a file."""

    def address(self, packed: bytes) -> bytes:
        """Another IP address of the same family, and the same one each time."""


class ScrubbedPayload(Struct, gc=False):
    """All of one datagram. It replaces any that was given for this frame before."""

    frame: int
    data: bytes
    changes: Changes


class ScrubbedStretch(Struct, gc=False):
    """Plain bytes of the TCP stream that a packet belongs to."""

    packet: Packet
    sequence: int
    data: bytes
    changes: Changes
    key: bytes = b""  # to encrypt them with
    block_offset: int = 0  # of their first byte


class Scrubber:
    """Scrubs one run's packets, in their order. Each game has a `scrubbing.GameScrubber` that extends it."""

    # By "message.field" or "field". What the pattern's one group matches stays, and the rest is overwritten.
    harmless: Mapping[str, re.Pattern[bytes]] = NOTHING
    harmless_types: tuple[type[WireField], ...] = ()
    number_lists: Container[str] = ()  # the messages whose extra bytes are further numbers
    block_size = 1  # of the game's cipher

    def __init__(self, settings: Settings, pseudonyms: Pseudonyms) -> None:
        self.settings, self.pseudonyms = settings, pseudonyms
        self._scrub_short_part = lru_cache(MAX_CACHED_PARTS)(self._scrub_any_part)

    def scrub(self, packet: Packet) -> Iterable[ScrubbedPayload | ScrubbedStretch]:
        """Bytes of the game for which it gives nothing are never saved as they were."""
        raise NotImplementedError

    def encrypt(self, blocks: bytes, key: bytes) -> bytes:
        raise NotImplementedError

    def scrub_parts(self, packet: Packet, message: Message, parts: Iterable[Part], changes: Changes) -> bytes:
        is_doubtful = is_in_doubt(packet, message)
        return b"".join([
            part.data
            if not is_doubtful and (has_only_numbers(part.layer) or not any(part.data))
            else self._scrub_part(part, message.name, is_doubtful, changes)
            for part in parts
        ])  # fmt: skip

    def pseudonym(self, text: bytes) -> bytes:
        """As long as the text, such as `xxxx7`."""
        return (
            (b"%d" % self.pseudonyms.text_number(text)).rjust(len(text), FILLER)[-len(text) :]
            if text
            else b""
        )

    def scrub_text(self, text: bytes, name: str, kept: re.Pattern[bytes] | None, changes: Changes) -> bytes:
        """`text` may go on after a NUL, with whatever the sender had in its memory."""
        text, nul, rest = text.partition(b"\0")
        pieces = (kept or _PUNCTUATION).split(text)
        if kept and any(pieces[1::2]) and not any(pieces[::2]):
            changes["kept", name] += 1
        elif any(pieces[::2]):
            changes["text", name] += 1
        pieces[::2] = map(self.pseudonym, pieces[::2])
        return b"".join(pieces) + nul + blank(rest, changes)

    def _scrub_part(self, part: Part, message_name: str, is_doubtful: bool, changes: Changes) -> bytes:
        scrub = self._scrub_short_part if len(part.data) <= LONGEST_CACHED_PART else self._scrub_any_part
        data, own_changes = scrub(part, message_name, is_doubtful)
        changes.add(own_changes)
        return data

    def _scrub_any_part(self, part: Part, message_name: str, is_doubtful: bool) -> tuple[bytes, Changes]:
        data, changes = bytearray(part.data), Changes()
        numbers = bytearray(len(data) if is_doubtful else 0)  # those bytes alone that were read as numbers
        places = None if is_doubtful else _fixed_places(part.layer, len(data))
        for node in _leaves(part) if places is None else places:
            start, end = node.start, node.end
            if not _is_plain_number(node.field, node.value):
                data[start:end] = self._scrub_field(
                    node, part.data[start:end], message_name, is_doubtful, changes
                )
            elif is_doubtful and node.field and not node.field.is_framing:
                numbers[start:end] = node.data
        for found in _LIKE_TEXT.finditer(numbers):
            data[found.start() : found.end()] = blank(found[0], changes)
        return bytes(data), changes

    def _scrub_field(
        self, node: Node, data: bytes, message_name: str, is_doubtful: bool, changes: Changes
    ) -> bytes:
        field = node.field
        if field is None and message_name in self.number_lists:
            changes["kept", f"{message_name}.{node.label}"] += 1
            return blank_what_looks_like_text(data, changes)
        if field is None or not any(data):
            return blank(data, changes)
        name = f"{message_name}.{field.label}"
        if field.is_secret:
            changes["secret", name] += 1
            return _overwritten_secret(field, data)
        if _is_address(field) and len(data) in (4, 16):
            changes["address", name] += 1
            return self.pseudonyms.address(data)
        if isinstance(field, self.harmless_types):
            return data
        kept = None if is_doubtful else self.harmless.get(name) or self.harmless.get(field.label)
        if isinstance(field, Text):
            is_number = field.value_type is int and _DECIMAL.fullmatch(data)
            return data if is_number else self.scrub_text(data, name, kept, changes)
        if kept is EVERYTHING:
            changes["kept", name] += 1
            return data
        return blank(data, changes)


def is_in_doubt(packet: Packet, message: Message) -> bool:
    """Whether the message's bytes may mean something else than its layer says."""
    if message.uncertain or "extra" in message.fields:
        return True
    return bool(packet.notes) and any(
        note.code in _DOUBTING_NOTES and (note.message is None or note.message is message)
        for note in packet.notes
    )


def blank(data: bytes, changes: Changes, filler: bytes = FILLER) -> bytes:
    """Overwrites, and counts, the bytes that are not zero."""
    if count := len(data) - data.count(0):
        changes["unexplained", ""] += count
    return data.translate(b"\0" + filler * 255) if count else data


def blank_what_looks_like_text(data: bytes, changes: Changes) -> bytes:
    return _LIKE_TEXT.sub(lambda found: blank(found[0], changes), data)


def _leaves(part: Part) -> list[Node]:
    nodes = layer_nodes(part.layer, part.data, Buffer("", part.data), 0)
    return [leaf for node in nodes for leaf in node.leaves()]


@lru_cache(MAX_CACHED_PARTS)
def _fixed_places(layer: type[Layer], size: int) -> list[Node] | None:
    """The fields that are no plain numbers, if the layer always has this size: they need no walk then."""
    if fixed_size(layer) != size:
        return None
    return [
        node for node in _leaves(Part(layer, b"\1" * size)) if not _is_plain_number(node.field, node.value)
    ]


@cache
def has_only_numbers(layer: type[Layer]) -> bool:
    return all(map(_holds_only_numbers, fields_of(layer)))


def _holds_only_numbers(field: WireField) -> bool:
    if isinstance(field, Array):
        return not field.is_secret and _holds_only_numbers(field.element)
    if isinstance(field, Nested):
        return not field.is_secret and has_only_numbers(field.layer)
    return _is_plain_number(field, None)


def _is_plain_number(field: WireField | None, value: object) -> bool:
    """One of Scapy's own fields counts as a number if its value is one."""
    if field is None or field.is_secret or _is_address(field):
        return False
    return isinstance(field, Integer) or isinstance(value, int | float)


@cache
def _is_address(field: WireField) -> bool:
    """A fork's header declares an address as a plain number."""
    is_named_so = isinstance(field, Integer) and field.width == 4 and _ADDRESS_LABEL.search(field.label)
    return isinstance(field, Address) or bool(is_named_so)


def _overwritten_secret(field: WireField, data: bytes) -> bytes:
    inner = field.element if isinstance(field, Array) else field
    if isinstance(inner, Integer) and inner.width is None:  # the top bits say where such a number ends
        return bytes(byte & 0x80 | 1 for byte in data)
    if field.width is None or isinstance(inner, Text):
        return re.sub(rb"[^\0\r\n]", FILLER, data)
    return FILLER * len(data)
