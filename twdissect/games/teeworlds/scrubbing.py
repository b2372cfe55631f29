"""Scrubs Teeworlds' packets: overwrites their fields, mends sizes and CRCs, and compresses them again.

Only a snapshot can change its length. One that comes in parts cannot be scrubbed before its last part is
there, so its packets wait; they are given out blank if it never becomes whole. A snapshot that comes before
its base is given out again after the base.

Source of the stock reasons: src/engine/shared/network_*.cpp, netban.cpp and src/engine/server/server.cpp,
of Teeworlds 0.6.5 and 0.7.5 and DDNet 16.4.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec import Struct

from twdissect.fields.foreign import fields_of
from twdissect.games.teeworlds.codec import huffman
from twdissect.games.teeworlds.layers.chunks import TrailingToken
from twdissect.games.teeworlds.layers.fields import Magic, Token
from twdissect.games.teeworlds.layers.kinds import V07, Unknown
from twdissect.games.teeworlds.parse.parser import MAX_PAYLOAD
from twdissect.games.teeworlds.session.receiver import DDNET_GREETING, MAX_SNAPSHOT_PART
from twdissect.games.teeworlds.snapshots.scrubbing import DeltaScrubber, padded_int, scrub_broken_delta
from twdissect.games.teeworlds.snapshots.snapshot import RebuiltSnapshot
from twdissect.model.records import Message, Packet, Part, secret_spans
from twdissect.model.settings import Settings
from twdissect.redact.mod_fields import mod_fields
from twdissect.redact.pseudonyms import Pseudonyms
from twdissect.redact.scrubber import (
    EVERYTHING,
    Changes,
    ScrubbedPayload,
    Scrubber,
    blank,
    without_secret_spans,
)

MAX_UNFINISHED = 512  # snapshots of which parts are still to come
CRC_ROOM = 8  # bytes by which a CRC, a size and a chunk's header can grow

_VERSION = re.compile(r"(^0\.\d [0-9a-f]{16}|^\d+\.\d(?:[\d., -]|↔)*)".encode())
_STOCK_REASON = re.compile(
    rb"(^(?:Wrong password|Wrong version(?:\. Server is running '0\.\d \w{16}' and client)?"
    rb"|This server is full|Timeout|Too weak connection(?: \(not acked for \d+ seconds\)| \(out of buffer\))?"
    rb"|Server shutdown|Kicked(?: by console| for inactivity| by vote)?"
    rb"|You have been banned(?: for \d+ minutes?| for life)?"
    rb"|Only \d+ players with the same IP are allowed|Too many remote console authentication tries))"
)
_STOCK_SKIN = re.compile(
    rb"(^(?:default|bluekitty|bluestripe|brownbear|cammo|cammostripes|coala|limekitty|pinky|redbopp|redstripe"
    rb"|saddo|toptri|twinbop|twintri|warpaint|x_ninja|standard)$)"
)
_STOCK_MAP = re.compile(rb"(^(?:dm|ctf|lms)\d$)")
_STOCK_GAME_TYPE = re.compile(rb"(^(?:T?DM|CTF|L[MT]S|MOD|(?:Test)?DDraceNetwork)$)")
_WORD = re.compile(rb"[A-Za-z]{4}")  # as packed ints, four small negative numbers in a row
_UUID_LIKE_TEXT = re.compile(rb"[ -~]{7,}")  # by chance, one UUID in a hundred and fifty has such a run
_NO_CHANGES = Changes()


class _Draft(Struct, gc=False):
    """A packet's scrubbed messages, each with what was changed in it."""

    packet: Packet
    messages: list[bytes | None]  # None while a snapshot's part waits
    changes: list[Changes]
    index: int  # among the packets of its frame


class _Chunk(NamedTuple):
    """A message that holds a snapshot, or a part of one."""

    draft: _Draft
    place: int

    @property
    def message(self) -> Message:
        return self.draft.packet.messages[self.place]

    @property
    def part(self) -> int:
        return int(self.message.fields.get("part", 0))


class TeeworldsScrubber(Scrubber):
    harmless = {
        "version": _VERSION,
        "ddnet_version_string": re.compile(rb"(^DDNet [\d.]+)"),
        "close.reason": _STOCK_REASON,
        "rcon_cmd.cmd": re.compile(f"(^{DDNET_GREETING}$)".encode()),
        "skin": _STOCK_SKIN,
        "cl_call_vote.type": re.compile(rb"(^(?:option|kick|spectate)$)"),
        "it_is.name": re.compile(rb"(^[\w.-]+@ddnet\.(?:tw|org)$)"),
        "skin_part_names": _STOCK_SKIN,
        "game_type": _STOCK_GAME_TYPE,
        **dict.fromkeys(("map", "map_change.name", "map_details.name", "map_list.name"), _STOCK_MAP),
        **dict.fromkeys(("map_change.sha256", "map_details.sha256", "map_list.sha256"), EVERYTHING),
        "uuid": EVERYTHING,  # names an extension
        "id": EVERYTHING,  # drawn at random, to pair an answer with its request
    }
    identifying = (
        "country",
        "color_body",
        "color_feet",
        "skin_part_colors",
        "connection_id",
        "map_data.data",
    )
    number_lists = ("sv_tune_params",)
    harmless_types = (Token, Magic)

    def __init__(self, settings: Settings, pseudonyms: Pseudonyms) -> None:
        super().__init__(settings, pseudonyms)
        self._deltas = DeltaScrubber(self)
        self._frame = self._index = 0
        self._unfinished: dict[tuple[Any, ...], list[_Chunk]] = {}
        # By connection: the frame of a base that is still to come, and the snapshots since it was missed.
        self._early: dict[int, tuple[int, list[list[_Chunk]]]] = {}

    def is_misread(self, part: Part, numbers: bytes) -> bool:
        return bool(_WORD.search(numbers))

    def scrub(self, packet: Packet) -> list[ScrubbedPayload]:
        self._frame, self._index = packet.frame, self._index + 1 if packet.frame == self._frame else 0
        if not (packet.notes or packet.extra or packet.secrets) and all(map(self._stays, packet.messages)):
            return [ScrubbedPayload(packet.frame, packet.wire, _NO_CHANGES, self._index)]
        draft = _Draft(packet, [], [], self._index)
        chunks: list[_Chunk] = []
        for place, message in enumerate(packet.messages):
            draft.changes.append(changes := Changes())
            has_delta = _has_delta(message)
            draft.messages.append(None if has_delta else self._scrub_message(packet, message, changes))
            if has_delta or message.snapshot:  # an empty snapshot may become a base
                chunks += self._add_chunk(_Chunk(draft, place))
        return _payloads([draft, *(each.draft for each in chunks)])

    def finish(self) -> Iterator[ScrubbedPayload]:
        while self._unfinished:
            yield from _payloads([each.draft for each in self._blanked(self._unfinished.popitem()[1])])

    def _stays(self, message: Message) -> bool:
        parts = message.parts
        return (
            len(parts) == 2
            and not (message.snapshot or "extra" in message.fields)
            and self.stays_as_it_is(parts[1])
        )

    def _scrub_message(self, packet: Packet, message: Message, changes: Changes) -> bytes:
        prefix = without_secret_spans(message.parts[0], message.parts[0].data)
        if message.layer is Unknown:  # its UUID may be a misread text
            prefix = _UUID_LIKE_TEXT.sub(lambda found: blank(found[0], changes), prefix)
        return prefix + self.scrub_parts(packet, message, message.parts[1:], changes)

    def _add_chunk(self, chunk: _Chunk) -> list[_Chunk]:
        """Returns the chunks that have been scrubbed, or scrubbed again."""
        packet, message = chunk.draft.packet, chunk.message
        fields, snapshot, chunks = message.fields, message.snapshot, [chunk]
        if "part" in fields:
            key = packet.connection, *map(fields.get, ("tick", "delta_tick", "crc", "num_parts"))
            chunks = self._unfinished.pop(key, []) + chunks
            if not (snapshot or message.broken_snapshot):
                most = max(1, 2 * fields["num_parts"])
                self._unfinished[key], given_up = chunks[-most:], chunks[:-most]
                if len(self._unfinished) > MAX_UNFINISHED:
                    given_up += self._unfinished.pop(next(iter(self._unfinished)))
                return self._blanked(given_up)
        self._scrub_snapshot(chunks)
        if not snapshot:
            return chunks
        awaited, early = self._early.pop(packet.connection, (0, []))
        awaited = max(awaited, snapshot.base_frame or 0)
        if awaited > packet.frame:
            self._early[packet.connection] = awaited, [*early, chunks]
        elif early:
            for each in sorted([*early, chunks], key=lambda each: each[-1].message.fields["tick"]):
                self._scrub_snapshot(each)
            return list(chain(*early, chunks))
        return chunks

    def _blanked(self, parts: list[_Chunk]) -> list[_Chunk]:
        for each in parts:
            self._scrub_snapshot([each])
        return parts

    def _scrub_snapshot(self, chunks: list[_Chunk]) -> None:
        """The last of the chunks completed the snapshot, if it is whole."""
        packet, message = chunks[-1].draft.packet, chunks[-1].message
        snapshot, changes = message.snapshot, Changes()
        if isinstance(snapshot, RebuiltSnapshot):
            if not _has_delta(message):
                self._deltas.scrub(snapshot, packet, 0, 0, changes)
                return
            old, room = snapshot.delta, _room(max(chunks, key=attrgetter("part")))
            delta, crc = self._deltas.scrub(snapshot, packet, message.fields["crc"], room, changes)
        elif message.broken_snapshot:
            old = message.broken_snapshot.delta
            delta, crc = scrub_broken_delta(old, changes), None
        else:
            old = message.data("data")
            delta, crc = blank(old, changes), None
        pieces = _split(delta, len(old), chunks)
        for each in chunks:
            if (piece := pieces.get(each.part)) is None:
                piece = blank(each.message.data("data"), Changes())
            each.draft.changes[each.place] = changes if each is chunks[-1] else _NO_CHANGES
            each.draft.messages[each.place] = self._with_delta(each.draft.packet, each.message, piece, crc)

    def _with_delta(self, packet: Packet, message: Message, data: bytes, crc: int | None) -> bytes:
        """The chunk with other data. A CRC that cannot be worked out is cleared, if it sums names."""
        prefix, *parts = message.parts
        layer, original = parts[0].layer, parts[0].data
        old = original
        if "extra" in message.fields or mod_fields(layer):
            old = self.scrub_parts(packet, message, parts, Changes())
        if crc is None:
            crc = message.fields["crc"] if packet.dialect == V07 else 0
        numbers = {"crc": crc, "data_size": len(data)}
        new, start = b"", 0
        seen: dict[str, Any] = {}
        for field in fields_of(layer):  # quicker than making their nodes
            seen[field.name], end = field.read(original, start, seen)
            if field.label == "data":
                new += data + old[end:]
                break
            new += padded_int(numbers[field.label], end - start) if field.label in numbers else old[start:end]
            start = end
        return _resized(prefix, len(new) - len(old)) + new


def _has_delta(message: Message) -> bool:
    """One that holds a stray secret is blanked like any other bytes."""
    is_whole = (
        message.name in ("snap", "snap_single") and "crc" in message.fields and "data" in message.fields
    )
    return is_whole and not any(map(secret_spans, message.parts))


def _room(chunk: _Chunk) -> int:
    """The bytes by which the last part of a delta can grow before the client drops it, or its packet."""
    packet = chunk.draft.packet
    in_packet = MAX_PAYLOAD - CRC_ROOM - max(len(packet.wire), len(packet.head[0].data) + len(packet.plain))
    return max(0, min(MAX_SNAPSHOT_PART - len(chunk.message.data("data")), in_packet))


def _split(delta: bytes, old_size: int, chunks: list[_Chunk]) -> dict[int, bytes]:
    """Each part keeps its size, and the last takes what the delta has grown by. Nothing if one is missing."""
    sizes = {each.part: len(each.message.data("data")) for each in chunks}
    if sum(sizes.values()) != old_size:
        return {}
    pieces, position = {}, 0
    for part in sorted(sizes):
        end = len(delta) if part == max(sizes) else position + sizes[part]
        pieces[part], position = delta[position:end], end
    return pieces


@lru_cache(1024)
def _resized(prefix: Part, growth: int) -> bytes:
    if not growth:
        return prefix.data
    chunk = prefix.layer.parse(prefix.data)
    chunk.remove_payload()
    chunk.size += growth
    return bytes(chunk)


def _payloads(drafts: list[_Draft]) -> list[ScrubbedPayload]:
    """Of each draft once, unless it has a part that still waits."""
    return [
        _payload(draft)
        for draft in {id(each): each for each in drafts}.values()
        if None not in draft.messages
    ]


def _payload(draft: _Draft) -> ScrubbedPayload:
    packet, header = draft.packet, draft.packet.head[0]
    header = Part(header.layer, without_secret_spans(header, header.data))
    changes = Changes()
    for each in filter(None, draft.changes):
        changes.add(each)
    tail = (
        without_secret_spans(part, part.data) if part.layer is TrailingToken else blank(part.data, changes)
        for part in packet.tail
    )
    plain = b"".join([*filter(None, draft.messages), blank(packet.extra, changes), *tail])
    if "compression" not in packet.header["flags"] or len(header.data) == len(packet.wire):
        return ScrubbedPayload(packet.frame, header.data + plain, changes, draft.index)
    if packet.notes and (code := _compressed_with_faults(packet, plain, changes)) is not None:
        return ScrubbedPayload(packet.frame, header.data + code, changes, draft.index)
    if plain == packet.plain and packet.wire.startswith(header.data):
        return ScrubbedPayload(packet.frame, packet.wire, changes, draft.index)
    data = header.data + huffman.compress(plain)
    if len(data) > MAX_PAYLOAD >= len(packet.wire):
        data = _without_compression_flag(header) + plain
    return ScrubbedPayload(packet.frame, data, changes, draft.index)


def _compressed_with_faults(packet: Packet, plain: bytes, changes: Changes) -> bytes | None:
    """With the faults of the packet's own compression; None if that has none."""
    whole, rest = huffman.decompress(packet.wire[len(packet.head[0].data) :])
    if whole == packet.plain and rest in (b"", b"\0"):
        return None
    code = huffman.compress(plain + blank(whole[len(packet.plain) :], changes), spare_byte=False)
    return code[:-1] if rest is None else code + blank(rest, changes)


def _without_compression_flag(header: Part) -> bytes:
    """The flags lie in the first byte."""
    flag = bytes(header.layer(flags=["compression"]))[0]
    return bytes([header.data[0] & ~flag]) + header.data[1:]
