"""Finds passwords in bytes that were not read as their sender meant, through damage or a wrong `--as`.

Nothing is assumed of where the chunks lie. Each byte that could be the id of a message with a secret is
tried: the message must decode from there with a legible secret, behind a chunk header of about its size.
An id with one wrong bit, such as a missing system bit, counts if the size is exact. Commands with a
password, and a password after the game's version, are found by their text alone.
"""

import math
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import product

from msgspec import Struct

from twdissect.engine.flow import RunConstant
from twdissect.fields.compiler import SURPRISES, picker
from twdissect.fields.field import Reading
from twdissect.fields.foreign import fields_of
from twdissect.fields.layer import Layer
from twdissect.fields.node import Buffer
from twdissect.fields.secrets import secret_spans
from twdissect.fields.strings import CommandArguments, ConsoleCommand
from twdissect.fields.walker import layer_nodes
from twdissect.games.teeworlds.codec import huffman
from twdissect.games.teeworlds.layers.chunks import KINDS_BY_SYSTEM_BIT
from twdissect.games.teeworlds.layers.headers import HEADERS
from twdissect.games.teeworlds.layers.kinds import layers_by_id
from twdissect.model.settings import Settings
from twdissect.model.tree import is_masked

SIZE_TOLERANCE = 8  # bytes by which a chunk header may be wrong, after the first
LONGEST_CHUNK_HEADER = max(len(each.chunk_header(size=0, sequence=0)) for each in HEADERS.values())
ONE_BYTE_IDS = 32  # a packed int has six bits in its first byte, and one marks system messages
HEADER_SIZES = sorted({len(each(flags=[])) for each in HEADERS.values()})  # without a token, and with one

_LEGIBLE = re.compile(rb"[ -~\x80-\xff]{3,}")
_ASCII_WORD = re.compile(rb"[!-~]{3}")
_AFTER_VERSION = re.compile(rb" [0-9a-f]{16}\0([ -~\x80-\xff]+)")  # a version ends in its hash
_CHUNK_HEADERS = {header.chunk_header for header in HEADERS.values()}


class FoundSecret(Struct, frozen=True):
    start: int
    end: int
    is_likely: bool = True  # false if a message's id had to be corrected


class SecretSearch(RunConstant):
    def __init__(self, settings: Settings) -> None:
        self._registry = settings.registry

    @cached_property
    def _layers(self) -> dict[int, dict[type[Layer], bool]]:
        """By id byte; and whether that is the layer's own."""
        found: dict[int, dict[type[Layer], bool]] = {}
        for dialect, (system_bit, kind) in product(HEADERS, enumerate(KINDS_BY_SYSTEM_BIT)):
            for key, layer in layers_by_id(self._registry, dialect, kind).items():
                if isinstance(key, int) and key < ONE_BYTE_IDS and _may_hold_secret(layer):
                    id_byte = key << 1 | system_bit
                    found.setdefault(id_byte, {})[layer] = True
                    for bit in range(7):
                        found.setdefault(id_byte ^ 1 << bit, {}).setdefault(layer, False)
        return found

    def find(self, data: bytes) -> list[FoundSecret]:
        if not _ASCII_WORD.search(data):
            return []
        found = [FoundSecret(*each.span(1)) for each in _AFTER_VERSION.finditer(data)]
        for run in _LEGIBLE.finditer(data):
            found += _in_commands(run)
            if data[run.end() : run.end() + 1] in (b"\0", b""):
                found += self._in_messages(data, run)
        return found

    def is_under_other_compression(self, wire: bytes, read: bytes) -> bool:
        """Whether the payload holds a secret when it is unpacked otherwise than into `read`."""
        payloads = [wire]
        if huffman.ends_with_end_mark(wire):
            payloads += (huffman.decompress(wire[size:])[0] for size in HEADER_SIZES)
        return any(each.is_likely for data in payloads if data != read for each in self.find(data))

    def _in_messages(self, data: bytes, run: re.Match[bytes]) -> Iterator[FoundSecret]:
        """The id stands just before the text or an empty string, and may look like text itself."""
        for place in range(max(1, run.start() - 2), min(run.end(), run.start() + LONGEST_CHUNK_HEADER + 1)):
            body = data[place + 1 : run.end() + 1]
            for layer, is_own_id in self._layers.get(data[place], {}).items():
                errors = [abs(size - len(body) - 1) for size in _announced_sizes(data, place)]
                is_first = place <= max(HEADER_SIZES) + LONGEST_CHUNK_HEADER
                tolerance = math.inf if is_first else SIZE_TOLERANCE
                if errors and min(errors) <= (tolerance if is_own_id else 1):
                    for node in layer_nodes(layer, body, Buffer("", data), place + 1):
                        if is_masked(node, Reading()):
                            yield FoundSecret(node.start, min(node.end, run.end()), is_own_id)


def _may_hold_secret(layer: type[Layer]) -> bool:
    return any(
        field.holds_secret() or isinstance(field, ConsoleCommand | CommandArguments)
        for field in fields_of(layer)
    )


def _announced_sizes(data: bytes, id_place: int) -> Iterator[int]:
    """By each reading of the bytes before an id as a chunk header."""
    for start in range(max(0, id_place - LONGEST_CHUNK_HEADER), id_place - 1):
        for layer in _CHUNK_HEADERS:
            try:
                size, end = picker(layer, "size")(data, start)
            except SURPRISES:
                continue
            if end == id_place:
                yield size


def _in_commands(run: re.Match[bytes]) -> Iterator[FoundSecret]:
    """Other fields' bytes may look like text before a command, so a slash starts one wherever it stands."""
    text = run[0].decode("latin-1")
    for offset in {0, max(0, text.find("/"))}:
        for start, end in secret_spans(text[offset:]):
            yield FoundSecret(run.start() + offset + start, run.start() + offset + end)
