"""Scrubs Teeworlds' packets: overwrites their fields, mends sizes and CRCs, and compresses them again.

Only a snapshot can change its length. One that comes in parts cannot be scrubbed before its last part is
there, so each part is first given out blank, and given out again once the snapshot is whole.

Source of the stock reasons: src/engine/shared/network_*.cpp, netban.cpp and src/engine/server/server.cpp,
of Teeworlds 0.6.5 and 0.7.5 and DDNet 16.4.
"""

import re
from functools import lru_cache
from typing import Any

from msgspec import Struct

from twdissect.engine.scrubbing import (
    EVERYTHING,
    Changes,
    Pseudonyms,
    ScrubbedPayload,
    Scrubber,
    blank,
    has_only_numbers,
)
from twdissect.fields.node import Buffer, Node
from twdissect.fields.walker import layer_nodes
from twdissect.games.teeworlds.codec import huffman
from twdissect.games.teeworlds.layers.chunks import TrailingToken
from twdissect.games.teeworlds.layers.fields import Magic, Token, Uuid
from twdissect.games.teeworlds.layers.kinds import V07, Unknown
from twdissect.games.teeworlds.parse.damage import MAX_PAYLOAD
from twdissect.games.teeworlds.session.receiver import DDNET_GREETING
from twdissect.games.teeworlds.snapshots.scrubbing import DeltaScrubber, padded_int, scrub_broken_delta
from twdissect.games.teeworlds.snapshots.snapshot import RebuiltSnapshot
from twdissect.model.records import Message, Packet, Part
from twdissect.model.settings import Settings

MAX_UNFINISHED = 512  # snapshots of which parts are still to come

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
    rb"|saddo|toptri|twinbop|twintri|warpaint|x_ninja)$)"
)
_UUID_LIKE_TEXT = re.compile(rb"[ -~]{7,}")  # by chance, one UUID in a hundred and fifty has such a run
_NO_CHANGES = Changes()


class _Draft(Struct, gc=False):
    """A packet's scrubbed messages, each with what was changed in it."""

    packet: Packet
    messages: list[bytes]
    changes: list[Changes]


class GameScrubber(Scrubber):
    harmless = {
        "version": _VERSION,
        "ddnet_version_string": re.compile(rb"(^DDNet [\d.]+)"),
        "close.reason": _STOCK_REASON,
        "rcon_cmd.cmd": re.compile(f"(^{DDNET_GREETING}$)".encode()),
        "skin": _STOCK_SKIN,
        "cl_call_vote.type": re.compile(rb"(^(?:option|kick|spectate)$)"),
        "it_is.name": re.compile(rb"(^[\w.-]+@ddnet\.(?:tw|org)$)"),
        "skin_part_names": EVERYTHING,
        "game_type": EVERYTHING,
        "map": EVERYTHING,
        "map_change.name": EVERYTHING,
        "map_change.sha256": EVERYTHING,
        "map_details.name": EVERYTHING,
        "map_details.sha256": EVERYTHING,
        "map_data.data": EVERYTHING,
    }
    number_lists = ("sv_tune_params",)
    harmless_types = (Token, Magic, Uuid)

    def __init__(self, settings: Settings, pseudonyms: Pseudonyms) -> None:
        super().__init__(settings, pseudonyms)
        self._deltas = DeltaScrubber(self)
        self._unfinished: dict[tuple[Any, ...], list[tuple[_Draft, int]]] = {}

    def scrub(self, packet: Packet) -> list[ScrubbedPayload]:
        if not (packet.notes or packet.extra) and all(map(_is_only_numbers, packet.messages)):
            return [ScrubbedPayload(packet.frame, packet.wire, _NO_CHANGES)]
        draft = _Draft(packet, [], [])
        drafts = {packet.frame: draft}
        for index, message in enumerate(packet.messages):
            changes = Changes()
            draft.changes.append(changes)
            draft.messages.append(b"")
            if message.name in ("snap", "snap_single") and _is_whole(message):
                drafts |= self._scrub_snapshot(draft, index)
                continue
            draft.messages[index] = self._scrub_message(packet, message, changes)
            if isinstance(message.snapshot, RebuiltSnapshot):  # an empty one, which may become a base
                self._deltas.scrub(message.snapshot, packet.connection, changes)
        return [*map(_payload, drafts.values())]

    def _scrub_message(self, packet: Packet, message: Message, changes: Changes) -> bytes:
        prefix = message.parts[0].data
        if message.layer is Unknown:  # its UUID may be a misread text
            prefix = _UUID_LIKE_TEXT.sub(lambda found: blank(found[0], changes), prefix)
        return prefix + self.scrub_parts(packet, message, message.parts[1:], changes)

    def _scrub_snapshot(self, draft: _Draft, index: int) -> dict[int, _Draft]:
        """Returns the drafts that it has changed, by frame."""
        packet, message = draft.packet, draft.packet.messages[index]
        fields, snapshot, changes = message.fields, message.snapshot, draft.changes[index]
        key = (
            packet.connection,
            *(fields.get(label) for label in ("tick", "delta_tick", "crc", "num_parts")),
        )
        carriers = [(draft, index)]
        if "part" in fields:
            carriers = self._unfinished.pop(key, [])[-2 * fields["num_parts"] :] + carriers
        if isinstance(snapshot, RebuiltSnapshot):
            old = snapshot.delta
            delta, shift = self._deltas.scrub(snapshot, packet.connection, changes)
        elif message.broken_snapshot:
            old = message.broken_snapshot.delta
            delta, shift = scrub_broken_delta(old, changes), None
        else:
            data = bytes.fromhex(fields["data"])
            draft.messages[index] = _with_snapshot(packet, message, blank(data, changes), None)
            if "part" in fields:
                self._unfinished[key] = carriers
                if len(self._unfinished) > MAX_UNFINISHED:
                    del self._unfinished[next(iter(self._unfinished))]
            return {}
        pieces = _split(delta, len(old), [each.packet.messages[at] for each, at in carriers])
        for each, at in carriers:
            carrier = each.packet.messages[at]
            if (piece := pieces.get(carrier.fields.get("part", 0))) is None:
                piece = blank(bytes.fromhex(carrier.fields["data"]), Changes())
            elif carrier is not message:
                each.changes[at].clear()
            each.messages[at] = _with_snapshot(each.packet, carrier, piece, shift)
        return {each.packet.frame: each for each, _ in carriers}


def _is_only_numbers(message: Message) -> bool:
    parts = message.parts
    return (
        len(parts) == 2
        and has_only_numbers(parts[1].layer)
        and not (message.snapshot or "extra" in message.fields)
    )


def _is_whole(message: Message) -> bool:
    """Whether it has the fields of a snapshot, and nothing after them."""
    fields = message.fields
    return len(message.parts) == 2 and "crc" in fields and "extra" not in fields and bool(fields.get("data"))


def _split(delta: bytes, old_size: int, messages: list[Message]) -> dict[int, bytes]:
    """Each part keeps its size, and the last takes what the delta has grown by. Nothing if one is missing."""
    sizes = {message.fields.get("part", 0): len(message.fields["data"]) // 2 for message in messages}
    if sum(sizes.values()) != old_size:
        return {}
    pieces, position = {}, 0
    for part in sorted(sizes):
        end = len(delta) if part == max(sizes) else position + sizes[part]
        pieces[part], position = delta[position:end], end
    return pieces


def _with_snapshot(packet: Packet, message: Message, data: bytes, shift: int | None) -> bytes:
    """The chunk with other data. A CRC that cannot be worked out is cleared, if it sums names."""
    prefix, body = message.parts
    nodes = {node.label: node for node in _nodes(body)}
    crc = nodes["crc"].value + (shift or 0) if shift is not None or packet.dialect == V07 else 0
    replaced = {"crc": crc, "data_size": len(data)}
    pieces = [
        padded_int(replaced[label], node.end - node.start) if label in replaced else node.data
        for label, node in nodes.items()
        if label != "data"
    ]
    new = b"".join(pieces) + data
    return _resized(prefix, len(new) - len(body.data)) + new


def _nodes(part: Part) -> list[Node]:
    return layer_nodes(part.layer, part.data, Buffer("", part.data), 0)


@lru_cache(1024)
def _resized(prefix: Part, growth: int) -> bytes:
    if not growth:
        return prefix.data
    chunk = prefix.layer.parse(prefix.data)
    chunk.remove_payload()
    chunk.size += growth
    return bytes(chunk)


def _payload(draft: _Draft) -> ScrubbedPayload:
    packet, header = draft.packet, draft.packet.head[0]
    changes = Changes()
    for each in filter(None, draft.changes):
        changes.add(each)
    tail = (part.data if part.layer is TrailingToken else blank(part.data, changes) for part in packet.tail)
    plain = b"".join([*draft.messages, blank(packet.extra, changes), *tail])
    if "compression" not in packet.header["flags"] or len(header.data) == len(packet.wire):
        return ScrubbedPayload(packet.frame, header.data + plain, changes)
    if packet.notes:
        return ScrubbedPayload(packet.frame, header.data + _compressed_alike(packet, plain, changes), changes)
    if plain == packet.plain:
        return ScrubbedPayload(packet.frame, packet.wire, changes)
    data = header.data + huffman.compress(plain)
    if len(data) > MAX_PAYLOAD >= len(packet.wire):
        data = _without_compression_flag(header) + plain
    return ScrubbedPayload(packet.frame, data, changes)


def _compressed_alike(packet: Packet, plain: bytes, changes: Changes) -> bytes:
    """With the faults of the packet's own compression, if it has any."""
    whole, rest = huffman.decompress(packet.wire[len(packet.head[0].data) :])
    code = huffman.compress(plain + blank(whole[len(packet.plain) :], changes), spare_byte=False)
    return code[:-1] if rest is None else code + blank(rest, changes)


def _without_compression_flag(header: Part) -> bytes:
    flag = next(node for top in _nodes(header) for node in top.leaves() if node.label == "compression")
    word = (int.from_bytes(flag.data) & ~flag.mask).to_bytes(flag.end - flag.start)
    return header.data[: flag.start] + word + header.data[flag.end :]
