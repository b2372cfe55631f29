"""Scrubs Metin2's packets, and says under which key each is to be encrypted again.

A login's client key is overwritten like any secret. The session's two keys follow from it, so all later
bytes are encrypted with the keys that follow from the overwritten one. Static keys stay.
"""

import re
from collections.abc import Iterator
from functools import cache

from cachetools import LRUCache

from twdissect.fields.foreign import fields_of
from twdissect.fields.interpreter import read_layer
from twdissect.fields.layer import Layer
from twdissect.games.metin2 import KEY_SIZE
from twdissect.games.metin2.crypto import xtea
from twdissect.games.metin2.crypto.keys import MIXING_KEYS, server_key
from twdissect.games.metin2.layers.kinds import GamePacket, SkippedBytes
from twdissect.games.metin2.stream.plausibility import Plausibility, plausibility
from twdissect.model.records import Message, Packet, Part
from twdissect.model.settings import Settings
from twdissect.redact.pseudonyms import Pseudonyms
from twdissect.redact.scrubber import FILLER, Changes, ScrubbedStretch, Scrubber, blank
from twdissect.redact.secret_bytes import SecretBytes

MAX_SESSIONS = 8192  # whose keys are remembered; four times the games that the dissector follows
CLIENT_KEY = "client_key"

_NEW_CLIENT_KEY = FILLER * KEY_SIZE
_LONG_TEXT = re.compile(rb"[ -~]{8}")  # real numbers seldom reach their highest byte
_SMALLEST_LENGTH_LIKE_TEXT = int.from_bytes(b"\0 ", "little")
_SPEAKER = re.compile(rb"(^/| : )")  # the server puts "Name : " before a line


class Metin2Scrubber(Scrubber):
    harmless = {
        "chat.message": _SPEAKER,
        "login_failure.status": re.compile(rb"(^[A-Z]+$)"),
    }
    block_size = xtea.BLOCK

    def __init__(self, settings: Settings, pseudonyms: Pseudonyms) -> None:
        super().__init__(settings, pseudonyms)
        self.encoding = settings.encoding
        self._mixing_keys = [key.value for key in MIXING_KEYS] + ([settings.key] if settings.key else [])
        self._new_keys: LRUCache[int, dict[bytes, bytes]] = LRUCache(MAX_SESSIONS)  # by connection, old key
        self._filler = cache(self._free_opcode)

    def encrypt(self, blocks: bytes, key: bytes) -> bytes:
        return xtea.encrypt(blocks, key)

    def is_misread(self, part: Part, numbers: bytes) -> bool:
        """A fork may use an opcode for another packet of the same size."""
        if _LONG_TEXT.search(numbers):
            return True
        return (
            issubclass(part.layer, GamePacket) and plausibility(part.layer, part.data) is Plausibility.WRONG
        )

    def filler(self, layer: type[Layer]) -> bytes:
        """A run of `x` passes for the start of a server's packet. A database link is recognised by one."""
        if issubclass(layer, GamePacket) and layer.wire_kind == "GC":
            return self._filler(layer.wire_dialect, layer.wire_kind)
        return FILLER

    def scrub(self, packet: Packet) -> Iterator[ScrubbedStretch]:
        """Messages that follow each other under one key share a stretch."""
        new_keys = self._new_keys.get(packet.connection, {})
        stretch = None
        for message in packet.messages:
            key, block_offset = message.cipher or (b"", 0)
            key = new_keys.get(key, key)
            if stretch is None:  # padding may come before the first message
                padding = sum(len(part.data) for part in packet.head)
                start, block_offset = message.order - padding, (block_offset - padding) % xtea.BLOCK
                stretch = ScrubbedStretch(packet, start, bytes(padding), Changes(), key, block_offset)
            elif (key, message.order) != (stretch.key, stretch.sequence + len(stretch.data)):
                yield stretch
                stretch = ScrubbedStretch(packet, message.order, b"", Changes(), key, block_offset)
            stretch.data += self._scrub_message(packet, message, stretch.changes)
            if message.layer and _has_client_key(message.layer):
                new_keys = self._keys_after(message.layer, message.parts[0].data)
                self._new_keys[packet.connection] = new_keys
        if stretch:
            yield stretch

    def _scrub_message(self, packet: Packet, message: Message, changes: Changes) -> bytes:
        if message.layer not in (SkippedBytes, SecretBytes):
            return self.scrub_parts(packet, message, message.parts, changes)
        data = b"".join(part.data for part in message.parts)
        kept = self._header_size(packet, message, data)
        return data[:kept] + blank(data[kept:], changes, self._filler(packet.dialect, message.kind))

    def _header_size(self, packet: Packet, message: Message, skipped: bytes) -> int:
        """An impossible length stays with its opcode. A blanked length might take in the next packets."""
        layers = self.settings.registry.table(packet.dialect, message.kind)
        layer = None if message.id is None else layers.get(message.id)
        if message.layer is SkippedBytes and layer and issubclass(layer, GamePacket) and layer.length_type:
            size = layer.announced_size(skipped, 0)
            if size is not None and size < _SMALLEST_LENGTH_LIKE_TEXT:
                return layer.length_at + layer.length_type.layout.size
        return 1

    def _free_opcode(self, dialect: str, kind: str) -> bytes:
        """A byte that is no opcode, so that bytes which could not be framed stay so."""
        opcodes = self.settings.registry.table(dialect, kind)
        return next((bytes([byte]) for byte in range(0xEE, 0, -1) if byte not in opcodes), FILLER)

    def _keys_after(self, layer: type[Layer], login: bytes) -> dict[bytes, bytes]:
        own = read_layer(layer, login).values.get(CLIENT_KEY)
        if not (isinstance(own, bytes) and len(own) == KEY_SIZE and any(own)):
            return {}
        mixed = {server_key(own, key): server_key(_NEW_CLIENT_KEY, key) for key in self._mixing_keys}
        return {own: _NEW_CLIENT_KEY, **mixed}


@cache
def _has_client_key(layer: type[Layer]) -> bool:
    return any(field.label == CLIENT_KEY and field.is_secret for field in fields_of(layer))
