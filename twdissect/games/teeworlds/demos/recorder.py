"""Records one connection on one map: each whole snapshot whose tick rises, and the game messages."""

import time
from collections import Counter
from contextlib import suppress

from twdissect.common.compiled import replace
from twdissect.engine.recorder import DemoMap
from twdissect.fields.field import with_masks
from twdissect.games.teeworlds.codec.deltas import BadDelta, make_delta
from twdissect.games.teeworlds.codec.item_table import ItemTable
from twdissect.games.teeworlds.demos import file_format
from twdissect.games.teeworlds.demos.items_07 import DemoItems07
from twdissect.games.teeworlds.layers.chunks import ChunkHeader06
from twdissect.games.teeworlds.layers.kinds import V07
from twdissect.games.teeworlds.layers.messages import v06, v07
from twdissect.games.teeworlds.snapshots.snapshot import RebuiltSnapshot
from twdissect.model.notes import MALFORMED
from twdissect.model.records import Message, Packet, secret_spans

TICKS_BETWEEN_KEYFRAMES = 250
MAX_EARLY_BYTES = 1 << 16  # of the messages that wait for the first snapshot

_VITAL_HEADER_SIZE = len(ChunkHeader06(size=0, sequence=0))  # the same in 0.7


class DemoRecorder:
    def __init__(self, dialect: str) -> None:
        self.dialect, self.chunks = dialect, bytearray()
        self.version: str = (v07 if dialect == V07 else v06).Info().version.decode()
        self.additions = DemoItems07() if dialect == V07 else None
        self.map: DemoMap | None = None
        self.started: float | None = None
        self.date = ""  # of the demo that is the source, if one is
        self.snapshots = 0
        self.left_out: Counter[str] = Counter()
        self.first_tick = self.tick = self.keyframe_tick = -1
        self.items: ItemTable | None = None  # of the last snapshot
        self.state_bytes = 0  # of those
        self.early = bytearray()
        self.tuning = b""  # 0.6's last, which is repeated wherever a player can seek to

    def add(self, packet: Packet, is_chosen: bool) -> Packet | None:
        is_own_family = (packet.dialect == V07) == (self.dialect == V07)  # a server's demo may hold both
        for index, message in enumerate(packet.messages):
            if message.ignored:
                continue
            if packet.direction == "to_server":
                if (message.kind, message.name) == ("system", "info"):
                    self.version = message.fields.get("version", self.version)
            elif message.name == "map_change" and "crc" in message.fields:
                if self.map or self.snapshots or self.left_out:
                    return replace(packet, messages=packet.messages[index:])
                self.map = DemoMap(message.fields["name"], message.fields["crc"] & 0xFFFFFFFF)
            elif message.name == "demo_header":  # a demo has 0.7's additions already
                fields, self.additions = message.fields, None
                self.map = DemoMap(fields["map_name"], fields["map_crc"] & 0xFFFFFFFF)
                self.version, self.date = fields["net_version"], file_format.clipped(fields["date"], 19)
            elif message.kind == "game" and message.vital is not False and is_own_family:
                self._add_message(packet, message, is_chosen)
            elif isinstance(message.snapshot, RebuiltSnapshot) and is_chosen:
                self._add_snapshot(packet, message.snapshot)
            elif message.broken_snapshot and is_chosen:
                self.left_out["snapshots that are malformed"] += 1
        return None

    def forget(self) -> None:
        self.items, self.state_bytes = None, 0

    def successor(self) -> "DemoRecorder":
        recorder = DemoRecorder(self.dialect)
        recorder.version = self.version
        return recorder

    def head(self, map: DemoMap) -> bytes:
        date = self.date or time.strftime("%Y-%m-%d_%H-%M-%S", time.gmtime(self.started or 0))
        return file_format.head(
            self.version, map, (self.tick - self.first_tick) // file_format.TICKS_PER_SECOND, date
        )

    def remarks(self) -> list[str]:
        if self.dialect != V07:
            return ["play a demo of 0.6 or DDNet with DDNet or Teeworlds 0.6"]
        remarks = ["play a demo of 0.7 with Teeworlds 0.7; older releases of DDNet cannot play it"]
        if self.additions and not self.additions.players:
            remarks.append("a 0.7 demo shows no tees if the capture lacks the join, which names the players")
        return remarks

    def _add_message(self, packet: Packet, message: Message, is_chosen: bool) -> None:
        is_whole = not any(note.code == MALFORMED.name and note.message is message for note in packet.notes)
        sent = _masked_bytes(message) if is_whole else b""
        if self.additions:
            sent = self.additions.translate(message, sent, is_whole)
        if not sent:
            return
        chunk = file_format.message_chunk(sent)
        if message.name == "sv_tune_params":
            self.tuning = chunk
        if is_chosen and self.snapshots:
            self.chunks += chunk
        elif is_chosen and len(self.early) < MAX_EARLY_BYTES:
            self.early += chunk

    def _add_snapshot(self, packet: Packet, snapshot: RebuiltSnapshot) -> None:
        items = snapshot.state.items
        if self.additions:
            items = items.merged(self.additions.items)
        if not snapshot.is_whole:
            self.left_out["snapshots whose base is not in the capture"] += 1
        elif snapshot.state.has_wrong_crc:
            self.left_out["snapshots that fail their CRC"] += 1
        elif snapshot.tick <= self.tick:
            self.left_out["snapshots that came after a later one"] += snapshot.tick < self.tick
        elif chunks := self._chunks(snapshot, items):
            if not self.snapshots:
                self.first_tick, self.started = snapshot.tick, packet.time
            self.chunks += chunks + self.early
            self.early.clear()
            self.state_bytes = items.size
            self.snapshots, self.tick, self.items = self.snapshots + 1, snapshot.tick, items
        else:
            self.left_out["snapshots that are too large for the client"] += 1

    def _chunks(self, snapshot: RebuiltSnapshot, items: ItemTable) -> bytes:
        """Empty for a snapshot that the client could not hold."""
        tick, last = snapshot.tick, self.items
        if not file_format.fits_client(items, self.dialect):
            return b""
        try:
            if last is not None and tick - self.keyframe_tick <= TICKS_BETWEEN_KEYFRAMES:
                with suppress(BadDelta):
                    delta = make_delta(last, items, snapshot.state.types.sizes)
                    chunk = file_format.data_chunk(file_format.DELTA, delta) if delta else b""
                    return file_format.tick_chunk(tick, self.tick) + chunk
            chunks = file_format.tick_chunk(tick, None) + file_format.snapshot_chunk(items) + self.tuning
            self.keyframe_tick = tick
            return chunks
        except OverflowError:
            return b""


def _masked_bytes(message: Message) -> bytes:
    """The message from its id on. A secret in it is replaced as in every other view."""
    sent = b"".join(with_masks(part.data, secret_spans(part)) for part in message.parts)
    return sent[_VITAL_HEADER_SIZE:] if message.vital else sent
