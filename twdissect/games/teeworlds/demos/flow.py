"""Makes a packet of each record of a demo. A demo shows no network, so no observer of a connection sees it.

A server's demo also holds what the server sent to each single client, without saying to which. Of that, the
games' players skip the system messages, the clients' own snapshots among them. So these change no state here.

Source: `CServer::SendMsg` and `CClient::OnDemoPlayerMessage` of Teeworlds 0.6.5 and 0.7.5 and of DDNet 20.1.
"""

from collections.abc import Sequence
from functools import partial
from typing import Final

from twdissect.capture.records import Datagram, RecordedMessage
from twdissect.common.compiled import Serializable
from twdissect.engine.conversation import Conversation
from twdissect.engine.flow import Context, Flow
from twdissect.games.teeworlds.codec.deltas import DeltaRules, make_delta
from twdissect.games.teeworlds.codec.item_table import NO_ITEMS, ItemTable
from twdissect.games.teeworlds.demos.file_format import DELTA, HEADER, MESSAGE, SNAPSHOT, snapshot_items
from twdissect.games.teeworlds.layers.chunks import MessageId
from twdissect.games.teeworlds.layers.kinds import DDNET, V07, DemoRecord
from twdissect.games.teeworlds.own_player import item_with_local
from twdissect.games.teeworlds.parse.detection import note_rivals
from twdissect.games.teeworlds.parse.parser import GAME, Parsers, add_only_message
from twdissect.games.teeworlds.session import players
from twdissect.games.teeworlds.snapshots.game_state import GameState
from twdissect.games.teeworlds.snapshots.item_types import ItemTypes
from twdissect.games.teeworlds.snapshots.rebuilder import Rebuilder, ReceivedDelta
from twdissect.games.teeworlds.snapshots.snapshot import RebuiltSnapshot
from twdissect.model.notes import MALFORMED
from twdissect.model.records import Message, Packet, Part

MOST_PADDING: Final = 3  # zero bytes, which fill a message's last int
MOST_LINES_PER_TICK: Final = 256  # of chat, whose copies are known as such
ENDING: Final = "A demo does not show the network, nor how the connection ended."


class DemoFlow(Flow):
    """Demos follow one another, and each is a connection."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.demo: Demo | None = None

    @property
    def is_game(self) -> bool:
        return True

    def feed(self, datagram: Datagram, forward: bool) -> Sequence[Packet]:
        assert isinstance(datagram, RecordedMessage)
        if self.demo is None or datagram.kind == HEADER:
            self.demo = Demo(self.context, datagram.dialect)
        return [self.demo.dissect(datagram)]


class Demo(Serializable):
    def __init__(self, context: Context, dialect: str) -> None:
        forced = context.settings.dialect
        self.dialect = forced or dialect
        self.parsers: Parsers = context.shared(Parsers)
        evidence = "--as" if forced else "the demo's header" if dialect == V07 else "the demo's content"
        self.conversation = Conversation(GAME, dialect=self.dialect, evidence=evidence, ending=ENDING)
        context.number(self.conversation)
        self.rebuilder = Rebuilder(self.dialect, context, partial(players.set_name, self.conversation), False)
        self.state: GameState = self.rebuilder.unknown  # at `tick`
        self.tick, self.skipped_bytes = -1, 0
        self.is_servers = self.has_07_client = False
        self.lines: set[tuple[object, ...]] = set()  # of this tick's chat

    def dissect(self, record: RecordedMessage) -> Packet:
        packet = self._message(record) if record.kind == MESSAGE else self._demo_record(record)
        if skipped := record.skipped_bytes - self.skipped_bytes:
            finding = f"the {skipped:,} bytes of the demo before this are damaged"
            MALFORMED.add(packet, finding, "they are skipped", packet.messages[0])
            self.skipped_bytes = record.skipped_bytes
        return self.conversation.stamp(packet)

    def _demo_record(self, record: RecordedMessage) -> Packet:
        packet, is_chunk = _new_packet(record, self.dialect), record.kind > 0
        of_type = self.parsers[self.dialect].types.find(
            DemoRecord.wire_kind, record.kind, record.kind if is_chunk else None
        )
        body = record.plain if record.kind in (SNAPSHOT, DELTA) else record.payload
        fields = of_type.decode(body, 0)[0]
        message = Message(
            of_type.kind, of_type.id, of_type.name, len(body), fields, layer=of_type.layer, body=body
        )
        packet.messages.append(message)
        if is_chunk:
            self._add_snapshot(packet, message, record)
        elif record.kind == HEADER:
            self.conversation.map, self.is_servers = (
                fields.get("map_name"),
                fields.get("recorder") == "server",
            )
        return packet

    def _add_snapshot(self, packet: Packet, message: Message, record: RecordedMessage) -> None:
        rebuilder, base, base_tick, delta = self.rebuilder, self.state, self.tick, record.plain
        if record.kind == SNAPSHOT:
            # The deltas leave out the sizes that the recorder took for agreed, and those of a mod may differ.
            items, types = snapshot_items(record.plain), rebuilder.empty.types
            found = {key >> 16: len(values) for key, values in items.items() if key >> 16 in types.sizes}
            sizes, rules = types.sizes | found, rebuilder.rules
            rebuilder.rules = DeltaRules(sizes, rules.watched_types, rules.refuses_resizing)
            base, base_tick = GameState(None, NO_ITEMS, 0, ItemTypes(types.layers, sizes)), -1
            delta = make_delta(NO_ITEMS, ItemTable(items), sizes)
        rebuilder.notes_missing_base = False  # the damage that took the base has a note
        rebuilder.rebuild(ReceivedDelta(packet, message, record.tick, base_tick, delta, None), base)
        snapshot = message.snapshot
        self.state = snapshot.state if isinstance(snapshot, RebuiltSnapshot) else rebuilder.unknown
        self.tick = record.tick
        self.lines.clear()
        if record.kind == SNAPSHOT and snapshot is not None:
            for item in snapshot.named(item_with_local(self.dialect)):
                if item.fields and item.fields.get("local"):
                    self.conversation.player = self.conversation.names.get(item.id)

    def _message(self, record: RecordedMessage) -> Packet:
        packet = self._parse(record, self.dialect)
        if self.is_servers and self.dialect == DDNET:
            packet = self._as_sent_to_07_client(record, packet) or packet
        message = packet.messages[0]
        message.ignored = message.ignored or message.kind == "system"
        if self.is_servers and message.name == "sv_chat":  # DDNet records a line once for each client
            line = message.fields.get("client_id"), message.fields.get("message")
            message.ignored = message.ignored or line in self.lines
            if len(self.lines) < MOST_LINES_PER_TICK:
                self.lines.add(line)
        return packet

    def _as_sent_to_07_client(self, record: RecordedMessage, packet: Packet) -> Packet | None:
        """DDNet's server records what it sends to a 0.7 client as it was sent."""
        is_exact = _is_exact(packet)
        if is_exact and not self.has_07_client:
            return None
        other = self._parse(record, V07)
        if not _is_exact(other):
            return None
        self.has_07_client = True
        if not is_exact:
            return other
        own, rival = packet.messages[0], other.messages[0]
        if rival.name == "input_timing" and rival.fields.get("input_pred_tick", 0) > 1:
            return other  # in 0.6 that number would be a flag
        if rival.name == "sv_chat" and own.fields.get("team") and rival.fields.get("target_id") == -1:
            note_rivals(other, [DDNET], rival)  # in 0.6, a team's line that starts with @
            return other
        if rival.name != own.name:
            note_rivals(packet, [V07], own)
        return None

    def _parse(self, record: RecordedMessage, dialect: str) -> Packet:
        """The file does not say how many last zeros are padding. A message keeps as few as it needs."""
        packet, data = _new_packet(record, dialect), record.plain
        of_type, start = self.parsers[dialect].types.read_id(data, 0, len(data))
        end = max(start, len(data) - MOST_PADDING, len(data.rstrip(b"\0"))) if of_type.is_known else len(data)
        while end < len(data) and of_type.decode(data[start:end], 0)[2] is not None:
            end += 1
        packet.plain = data[:end]
        add_only_message(packet, of_type, Part(MessageId, data[:start]), data[start:end])
        return packet


def _new_packet(record: RecordedMessage, dialect: str) -> Packet:
    packet = Packet(
        record.frame, record.time, None, None, None, None, record.length, GAME, dialect, {}, record.payload
    )
    packet.direction, packet.plain = "to_client", record.plain
    return packet


def _is_exact(packet: Packet) -> bool:
    message = packet.messages[0]
    is_for_client = getattr(message.layer, "wire_direction", None) != "to_server"
    return is_for_client and not packet.notes and "extra" not in message.fields
