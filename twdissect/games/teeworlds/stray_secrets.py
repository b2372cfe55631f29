"""Finds passwords in bytes that were not read as their sender meant, through damage or a wrong `--as`.

Nothing is assumed of where the chunks lie. Each byte that could be the id of a message with a secret is
tried: the message must decode from there with a legible secret, behind a chunk header of about its size.
An id with one wrong bit, such as a missing system bit, counts if the size is exact. Commands with a
password, and a password after the game's version, are found by their text alone.
"""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import product

from msgspec import Struct

from twdissect.fields.compiler import DECODE_ERRORS, picker
from twdissect.fields.foreign import fields_of
from twdissect.fields.layer import Layer
from twdissect.fields.node import Buffer, Node
from twdissect.fields.registry import Registry
from twdissect.fields.walker import layer_nodes
from twdissect.games.teeworlds import secret_patterns
from twdissect.games.teeworlds.codec import huffman
from twdissect.games.teeworlds.layers.chunks import KINDS_BY_SYSTEM_BIT
from twdissect.games.teeworlds.layers.headers import HEADERS
from twdissect.games.teeworlds.layers.kinds import layers_by_id
from twdissect.redact.text import is_secret_name

SIZE_TOLERANCE = 8  # bytes by which a chunk header may be wrong, after the first
LONGEST_CHUNK_HEADER = max(len(each.chunk_header(size=0, sequence=0)) for each in HEADERS.values())
ONE_BYTE_IDS = 32  # a packed int has six bits in its first byte, and one marks system messages
HEADER_SIZES = sorted({len(each(flags=[])) for each in HEADERS.values()})  # without a token, and with one

_LEGIBLE = re.compile(rb"[ -~\x80-\xff]{3,}")
_ASCII_WORD = re.compile(rb"[!-~]{3}")
_AFTER_VERSION = re.compile(rb" [0-9a-f]{16}\0([ -~\x80-\xff]+)")  # a version ends in its hash
_COMMAND = re.compile(r"/[\w;]+ [ -~]{4}", re.ASCII)
_TWO_STRINGS = re.compile(rb"(?<!\w)(\w{2,32})\0(?=([ -~\x80-\xff]{3,}))")
_CHUNK_HEADERS = {header.chunk_header for header in HEADERS.values()}


class FoundSecret(Struct, frozen=True):
    start: int
    end: int
    is_likely: bool = True  # false if a message's id had to be corrected


def stray_secrets(data: bytes, registry: Registry) -> list[FoundSecret]:
    if not _ASCII_WORD.search(data):
        return []
    found = [FoundSecret(*each.span(1)) for each in _AFTER_VERSION.finditer(data)]
    found += _after_command_name(data)
    for run in _LEGIBLE.finditer(data):
        found += _in_commands(run)
        if data[run.end() : run.end() + 1] in (b"\0", b""):
            found += _in_messages(data, run, registry)
    return found


def is_under_other_compression(wire: bytes, read: bytes, registry: Registry) -> bool:
    """Whether the payload holds a secret when it is unpacked otherwise than into `read`."""
    payloads = [wire]
    if huffman.ends_with_end_mark(wire):
        payloads += (huffman.decompress(wire[size:])[0] for size in HEADER_SIZES)
    return any(each.is_likely for data in payloads if data != read for each in stray_secrets(data, registry))


@lru_cache(4)
def _layers(registry: Registry) -> dict[int, dict[type[Layer], bool]]:
    """Those that may hold a secret, by id byte; and whether that is the layer's own."""
    found: dict[int, dict[type[Layer], bool]] = {}
    for dialect, (system_bit, kind) in product(HEADERS, enumerate(KINDS_BY_SYSTEM_BIT)):
        for key, layer in layers_by_id(registry, dialect, kind).items():
            is_command = layer.wire_name == "rcon_cmd"
            has_secret = is_command or any(field.holds_secret() for field in fields_of(layer))
            if isinstance(key, int) and key < ONE_BYTE_IDS and has_secret:
                id_byte = key << 1 | system_bit
                found.setdefault(id_byte, {})[layer] = True
                for bit in range(8):
                    found.setdefault(id_byte ^ 1 << bit, {}).setdefault(layer, False)
    return found


def _in_messages(data: bytes, run: re.Match[bytes], registry: Registry) -> Iterator[FoundSecret]:
    """The id stands just before the text or an empty string, and may look like text itself."""
    for place in range(max(1, run.start() - 2), min(run.end(), run.start() + LONGEST_CHUNK_HEADER + 1)):
        body = data[place + 1 : run.end() + 1]
        if data[place] & 0x80 and place < run.start():  # a mod's id of two bytes, and no wrong top bit
            continue
        for layer, is_own_id in _layers(registry).get(data[place], {}).items():
            errors = [abs(size - len(body) - 1) for size in _announced_sizes(data, place)]
            is_first = place <= max(HEADER_SIZES) + LONGEST_CHUNK_HEADER
            tolerance = math.inf if is_first else SIZE_TOLERANCE
            if errors and min(errors) <= (tolerance if is_own_id else 1):
                for node in layer_nodes(layer, body, Buffer("", data), place + 1):
                    if (
                        node.field
                        and node.value
                        and (node.field.is_secret or _is_secret_command(layer, node))
                    ):
                        yield FoundSecret(node.start, min(node.end, run.end()), is_own_id)


def _is_secret_command(layer: type[Layer], node: Node) -> bool:
    return layer.wire_name == "rcon_cmd" and bool(secret_patterns.in_console(node.value.decode("latin-1")))


def _announced_sizes(data: bytes, id_place: int) -> Iterator[int]:
    """By each reading of the bytes before an id as a chunk header."""
    for start in range(max(0, id_place - LONGEST_CHUNK_HEADER), id_place - 1):
        for layer in _CHUNK_HEADERS:
            try:
                size, end = picker(layer, "size")(data, start)
            except DECODE_ERRORS:
                continue
            if end == id_place:
                yield size


def _after_command_name(data: bytes) -> Iterator[FoundSecret]:
    """0.7 sends a chat command's name and its arguments as two strings."""
    for found in _TWO_STRINGS.finditer(data):
        if any(is_secret_name(found[1][skipped:].decode()) for skipped in (0, 1)):  # the id may be a letter
            yield FoundSecret(*found.span(2))


def _in_commands(run: re.Match[bytes]) -> Iterator[FoundSecret]:
    """Other fields' bytes may look like text before a command, so a slash starts one wherever it stands."""
    text = run[0].decode("latin-1")
    spans = secret_patterns.in_any_text(text, may_announce=True)
    if (slash := text.find("/")) >= 0:
        later = secret_patterns.in_any_text(text[slash:])
        spans += [(slash + start, slash + end) for start, end in later]
        if _COMMAND.match(text, slash) and (
            slash <= LONGEST_CHUNK_HEADER + 1 or not text[slash - 1].isalnum()
        ):
            spans += secret_patterns.in_chat(text, slash)
    return (FoundSecret(run.start() + start, run.start() + end) for start, end in spans)
