"""What `--scrub` asks of a game, and the overwriting of fields that all games share.

A message is walked field by field with its layer. The stock games' numbers stay. Secrets, addresses, text and
raw bytes are overwritten, unless the game lists the field as harmless, and so is every field of a mod's own.
Nothing changes its length, so the message is framed and read as before.

Where a message may have been misread, its numbers might really be text. Then they lose whatever looks like
text, and no field counts as harmless.
"""

import re
from collections.abc import Container, Iterable, Iterator, Mapping
from functools import cache, lru_cache
from typing import Literal

from msgspec import Struct

from twdissect.fields.composites import Array, Nested
from twdissect.fields.field import WireField
from twdissect.fields.foreign import ScapyFieldAdapter
from twdissect.fields.layer import Layer
from twdissect.fields.node import Buffer, Node
from twdissect.fields.numbers import Integer
from twdissect.fields.strings import Address, Text
from twdissect.fields.walker import layer_nodes
from twdissect.model.records import NOTHING, Message, Packet, Part, secret_spans
from twdissect.model.settings import Settings
from twdissect.redact.mod_fields import leaf_fields, mod_fields
from twdissect.redact.pseudonyms import Pseudonyms

FILLER = b"x"
MAX_CACHED_PARTS, LONGEST_CACHED_PART = 4096, 1024  # a server sends each client the same lines and lists
LONGEST_PROBED_PART = 2048  # each of its numbers takes two walks of it
EVERYTHING = re.compile(rb"(.+)", re.DOTALL)
LIKE_TEXT = re.compile(rb"[ -~]{4,}")

_PUNCTUATION = re.compile(rb"(^/|[\r\n]+$|^\s+$)")  # what marks a command, ends a line, or says nothing
_DECIMAL = re.compile(rb"-?\d{1,11}\0")
# Terminators stay, and so does each byte's top bit, which says where a packed number ends.
_OVER_SECRET = bytes(byte if byte in b"\0\r\n" else byte & 0x80 | FILLER[0] for byte in range(256))
_DOUBTING_NOTES = ("malformed", "layout-mismatch")

Treatment = Literal["secret", "text", "address", "zeroed", "unexplained", "kept"]


class Changes(dict[tuple[Treatment, str], int]):
    """Counts fields by their name, and unexplained bytes. A `Counter` takes ten times as long to make."""

    __slots__ = ()

    def __missing__(self, key: object) -> int:
        return 0

    def add(self, other: Mapping[tuple[Treatment, str], int]) -> None:
        for key, count in other.items():
            self[key] += count


class ScrubbedPayload(Struct, gc=False):
    """All of one datagram. It replaces any that was given for this frame and index before."""

    frame: int
    data: bytes
    changes: Changes
    index: int = 0  # among the datagrams that offloading merged into the frame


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
    identifying: Container[str] = ()  # named likewise: the stock numbers and bytes that become zeros
    number_lists: Container[str] = ()  # the messages whose extra bytes are further numbers
    block_size = 1  # of the game's cipher
    encoding = "utf-8"

    def __init__(self, settings: Settings, pseudonyms: Pseudonyms) -> None:
        self.settings, self.pseudonyms = settings, pseudonyms
        self._scrub_short_part = lru_cache(MAX_CACHED_PARTS)(self._scrub_any_part)
        self._has_only_kept_numbers = cache(self._keeps_every_field)

    def scrub(self, packet: Packet) -> Iterable[ScrubbedPayload | ScrubbedStretch]:
        """Bytes of the game for which it gives nothing are never saved as they were."""
        raise NotImplementedError

    def finish(self) -> Iterable[ScrubbedPayload]:
        """Those that were still waiting for later packets."""
        return ()

    def encrypt(self, blocks: bytes, key: bytes) -> bytes:
        raise NotImplementedError

    def is_misread(self, part: Part, numbers: bytes) -> bool:
        """Whether a mod sends text where the layer has numbers. In `numbers`, other fields are zeros."""
        raise NotImplementedError

    def filler(self, layer: type[Layer]) -> bytes:
        """For the raw bytes of a message with this layer."""
        return FILLER

    def stays_as_it_is(self, part: Part) -> bool:
        """A quick test, which most messages pass."""
        return self._has_only_kept_numbers(part.layer) and not LIKE_TEXT.search(part.data)

    def must_zero(self, layer: type[Layer], field: WireField) -> bool:
        names = field.label, f"{layer.wire_name}.{field.label}"
        return id(field) in mod_fields(layer) or any(name in self.identifying for name in names)

    def scrub_parts(self, packet: Packet, message: Message, parts: Iterable[Part], changes: Changes) -> bytes:
        is_doubtful, pieces = _is_in_doubt(packet, message), []
        for part in parts:
            data = part.data
            if is_doubtful or not self.stays_as_it_is(part):
                scrub = self._scrub_short_part if len(data) <= LONGEST_CACHED_PART else self._scrub_any_part
                data, own_changes = scrub(part, message.name, is_doubtful)
                changes.add(own_changes)
            pieces.append(without_secret_spans(part, data))
        return b"".join(pieces)

    def scrub_text(self, text: bytes, name: str, kept: re.Pattern[bytes] | None, changes: Changes) -> bytes:
        """`text` may go on after a NUL, with whatever the sender had in its memory."""
        text, nul, rest = text.partition(b"\0")
        pieces = (kept or _PUNCTUATION).split(text)
        if kept and any(pieces[1::2]) and not any(pieces[::2]):
            changes["kept", name] += 1
        elif any(pieces[::2]):
            changes["text", name] += 1
        pieces[::2] = map(self._pseudonym, pieces[::2])
        return b"".join(pieces) + nul + blank(rest, changes)

    def _pseudonym(self, text: bytes) -> bytes:
        """As long as the text, such as `xxxx7`."""
        if not text:
            return b""
        mark = _encoding_fault(text, self.encoding)
        number = b"%d" % self.pseudonyms.text_number(text)
        return mark + number.rjust(len(text), FILLER)[-len(text) :][len(mark) :]

    def _keeps_every_field(self, layer: type[Layer]) -> bool:
        return all(
            _is_number(field, None) and not self.must_zero(layer, field) for field in leaf_fields(layer)
        )

    def _scrub_any_part(self, part: Part, message_name: str, is_doubtful: bool) -> tuple[bytes, Changes]:
        data, changes = bytearray(part.data), Changes()
        numbers = bytearray(len(data))  # those bytes alone that stay as numbers
        for node in _leaves(part):
            field, start, end = node.field, node.start, node.end
            if field is None or not _is_number(field, node.value):
                data[start:end] = self._scrub_field(node, part.layer, message_name, is_doubtful, changes)
            elif self.must_zero(part.layer, field):
                if _zero_number(node, part.layer, data):
                    changes["zeroed", f"{message_name}.{field.label}"] += 1
            elif not field.is_framing:
                numbers[start:end] = node.data
        if LIKE_TEXT.search(numbers) and (is_doubtful or self.is_misread(part, bytes(numbers))):
            for found in LIKE_TEXT.finditer(numbers):
                data[found.start() : found.end()] = blank(found[0], changes)
        return bytes(data), changes

    def _scrub_field(
        self, node: Node, layer: type[Layer], message_name: str, is_doubtful: bool, changes: Changes
    ) -> bytes:
        field, data = node.field, node.data
        if field is None and message_name in self.number_lists:
            changes["kept", f"{message_name}.{node.label}"] += 1
            return blank_what_looks_like_text(data, changes)
        if field is None or not any(data):
            return blank(data, changes, self.filler(layer))
        name = f"{message_name}.{field.label}"
        if field.is_secret:
            changes["secret", name] += 1
            return _overwritten_secret(field, data)
        if isinstance(field, Address):
            changes["address", name] += 1
            return self.pseudonyms.address(data)
        must_zero = self.must_zero(layer, field)
        kept = None if is_doubtful or must_zero else self.harmless.get(name) or self.harmless.get(field.label)
        if isinstance(field, Text):
            if not (field.value_type is int and _DECIMAL.fullmatch(data)):
                return self.scrub_text(data, name, kept, changes)
            if must_zero:
                changes["zeroed", name] += 1
            return b"0" * (len(data) - 1) + b"\0" if must_zero else data
        if must_zero and not isinstance(field, ScapyFieldAdapter):  # one of Scapy's own may end at a zero
            changes["zeroed", name] += 1
            return bytes(byte & 0x80 for byte in data) if field.islist else bytes(len(data))
        if kept is EVERYTHING:
            changes["kept", name] += 1
            return data
        return data if isinstance(field, self.harmless_types) else blank(data, changes, self.filler(layer))


def blank(data: bytes, changes: Changes, filler: bytes = FILLER) -> bytes:
    """Overwrites, and counts, the bytes that are not zero."""
    if count := len(data) - data.count(0):
        changes["unexplained", ""] += count
    return data.translate(b"\0" + filler * 255) if count else data


def without_secret_spans(part: Part, data: bytes) -> bytes:
    """`data` stands for the part's bytes. Where the part holds a secret, nothing counts as harmless."""
    for start, end in secret_spans(part):
        data = data[:start] + data[start:end].translate(_OVER_SECRET) + data[end:]
    return data


def blank_what_looks_like_text(data: bytes, changes: Changes) -> bytes:
    return LIKE_TEXT.sub(lambda found: blank(found[0], changes), data)


def _is_in_doubt(packet: Packet, message: Message) -> bool:
    """Whether the message's bytes may mean something else than its layer says."""
    if message.uncertain or "extra" in message.fields:
        return True
    return bool(packet.notes) and any(
        note.code in _DOUBTING_NOTES and (note.message is None or note.message is message)
        for note in packet.notes
    )


def _encoding_fault(text: bytes, encoding: str) -> bytes:
    """What a pseudonym starts with, so that it draws the same note on its encoding as the text."""
    if text.isascii():
        return b""
    if "\ufffd" not in text.decode(errors="replace") and text.decode() != text.decode(encoding, "replace"):
        return "×".encode()  # UTF-8, where a code page is expected
    try:
        text.decode(encoding)
    except UnicodeDecodeError as error:
        return text[error.start : error.start + 1]
    return b""


def _leaves(part: Part) -> list[Node]:
    """A run of bits is one leaf, with all its flags."""

    def below(nodes: Iterable[Node]) -> Iterator[Node]:
        for node in nodes:
            yield from below(node.children) if isinstance(node.field, Nested) and node.children else [node]

    return list(below(layer_nodes(part.layer, part.data, Buffer("", part.data), 0)))


def _is_number(field: WireField, value: object) -> bool:
    """One of Scapy's own fields counts as a number if its value is one."""
    return not field.is_secret and (isinstance(field, Integer) or isinstance(value, int | float))


def _zero_number(node: Node, layer: type[Layer], data: bytearray) -> bool:
    """Returns whether `data` has changed. A number stays if it sizes one of Scapy's own fields."""
    start, end = node.start, node.end
    old = bytes(data[start:end])
    if node.mask:
        new = (int.from_bytes(old) & ~node.mask).to_bytes(len(old))
    elif isinstance(node.field, Integer) and node.field.width is None:
        new = bytes(byte & 0x80 for byte in old)  # the top bits say where such a number ends
    else:
        new = bytes(len(old))
    is_probed = new != old and len(data) <= LONGEST_PROBED_PART and _has_foreign_field(layer)
    extents = _foreign_extents(layer, data) if is_probed else None
    data[start:end] = new
    if is_probed and _foreign_extents(layer, data) != extents:
        data[start:end] = old
    return data[start:end] != old


@cache
def _has_foreign_field(layer: type[Layer]) -> bool:
    return any(isinstance(field, ScapyFieldAdapter) for field in leaf_fields(layer))


def _foreign_extents(layer: type[Layer], data: bytearray) -> list[tuple[str, int, int]]:
    """Where Scapy's own fields lie, and the bytes after the last field."""
    nodes = _leaves(Part(layer, bytes(data)))
    return [
        (each.label, each.start, each.end)
        for each in nodes
        if not each.field or isinstance(each.field, ScapyFieldAdapter)
    ]


def _overwritten_secret(field: WireField, data: bytes) -> bytes:
    inner = field.element if isinstance(field, Array) else field
    if isinstance(inner, Integer) and inner.width is None:  # the top bits say where such a number ends
        return bytes(byte & 0x80 | FILLER[0] for byte in data)
    if field.width is None or isinstance(inner, Text):
        return re.sub(rb"[^\0\r\n]", FILLER, data)
    return FILLER * len(data)
