"""The state of one connection, and the notes that only its history can raise."""

from collections.abc import Callable

from twdissect.capture.records import Datagram
from twdissect.dissector.conversation import Conversation
from twdissect.dissector.flow import Context
from twdissect.model import Direction, FrozenDict, Message, Packet, note
from twdissect.teeworlds.codec.packing import unpack_ints
from twdissect.teeworlds.detection import NO_TOKEN, Parsers
from twdissect.teeworlds.layers.headers import ack_as_064_reads_it
from twdissect.teeworlds.layers.kinds import DDNET, V07
from twdissect.teeworlds.parser import GAME
from twdissect.teeworlds.snapshots.history import SnapshotHistory
from twdissect.teeworlds.state.handshake import Handshake
from twdissect.teeworlds.state.side import SEQUENCE_RANGE, Side
from twdissect.wire.field import EndsEarly

PACKETS_AS_PROOF = 16  # that fit, in place of a handshake
MAX_NAMES = 256  # twice the players of the largest servers


class Connection:
    def __init__(
        self, context: Context, parsers: Parsers, dialect: str, client_is_forward: bool, evidence: str
    ) -> None:
        self.context, self.parsers = context, parsers
        self.conversation = Conversation(GAME, dialect=dialect, evidence=evidence, is_browsing=True)
        self.dialect, self.parser = dialect, parsers[dialect]
        self.client_is_forward = client_is_forward
        self.to_server, self.to_client = Side("to_server"), Side("to_client")
        self.handshake = Handshake(self)
        self.snapshots: SnapshotHistory | None = None
        self.played = 0  # packets with chunks
        self.first_damage = ""  # who sent the first malformed packet, and where
        self.is_settled = False  # the dialect and the direction are known
        self.is_accepted = self.has_entered = self.is_closed = False

    @property
    def is_proven(self) -> bool:
        return self.is_accepted or self.played >= PACKETS_AS_PROOF

    def speak(self, dialect: str) -> None:
        if dialect != self.dialect:
            self.dialect, self.parser, self.snapshots = dialect, self.parsers[dialect], None
            self.conversation.dialect = dialect
            if not self.handshake.is_waiting:
                self.to_server, self.to_client = Side("to_server"), Side("to_client")

    def accept(self, evidence: str) -> None:
        self.is_accepted = self.is_settled = True
        self.conversation.is_browsing = False
        if not self.context.settings.dialect:
            self.conversation.evidence = evidence
        for side in (self.to_server, self.to_client):
            side.newest = side.newest or 0

    def close(self, ending: str) -> None:
        self.is_closed = True
        self.conversation.ending = ending
        self.conversation.is_browsing = False
        if self.snapshots:
            self.snapshots.forget_all_but_the_newest()

    def dissect(self, datagram: Datagram, forward: bool, dialect: str | None = None) -> Packet:
        """Parse and follow any packet but a connectionless one."""
        return self.take(self.parsers[dialect or self.dialect].parse(datagram), forward)

    def take(self, packet: Packet, forward: bool) -> Packet:
        """Follow a packet that detection has parsed already."""
        return self.conversation.stamp(self._take(packet, forward))

    def _take(self, packet: Packet, forward: bool) -> Packet:
        side = self._place(packet, forward)
        if packet.notes and not self.first_damage and any(each.code == "malformed" for each in packet.notes):
            sender = "client" if side is self.to_server else "server"
            self.first_damage = f"The {sender} sent a malformed packet in frame {packet.frame}"
        if "connless" in packet.header["flags"] and "extra" not in packet.header:
            return _note_stray_connless_flag(packet)
        if "control" not in packet.header["flags"] or not packet.messages:
            return self.follow(packet, forward)
        message = packet.messages[0]
        token = packet.header.get("token")
        is_agreed_here = message.name == "connect_accept" and (
            packet.dialect == DDNET or token == self.handshake.offered
        )
        is_unset = token in (None, NO_TOKEN) and (
            not self.is_accepted or message.name in ("connect", "token")
        )
        if token == side.token or is_agreed_here or is_unset or side.accepts(packet, token):
            packet.remarks = side.remarks if token == side.token else packet.remarks
            self.handshake.follow(packet, message)
        if "unused" in packet.header:
            _note_unused_bits(packet)
        return packet

    def follow_connless(self, packet: Packet, forward: bool) -> Packet:
        if self._place(packet, forward) is self.to_client:
            self.context.saw_server((packet.src, packet.sport), packet.dialect)
        for message in packet.messages:
            self.conversation.map = self.conversation.map or message.fields.get("map")
        return self.conversation.stamp(packet)

    def follow(self, packet: Packet, forward: bool) -> Packet:
        """Take in a packet with chunks. Every packet of a running game comes through here."""
        conversation, header = self.conversation, packet.header
        if not self.played:
            self._start_playing(packet, forward)
        if forward == self.client_is_forward:
            side, other = self.to_server, self.to_client
        else:
            side, other = self.to_client, self.to_server
        self.played += 1
        packet.connection, packet.direction = conversation.number, side.direction
        if "unused" in header:
            _note_unused_bits(packet)
        token = header.get("token")
        if token != side.token and not side.accepts(packet, token):
            for message in packet.messages:
                message.ignored = True
            return packet
        packet.remarks = side.remarks
        if other.timed and (header.get("ack", 0) - other.timed[0]) % SEQUENCE_RANGE < SEQUENCE_RANGE // 2:
            self.measure_reply(other.direction, other.timed[1], packet.time)
            other.timed = None
        for message in packet.messages:
            if message.sequence is not None:
                side.track(packet, message, message.sequence, conversation)
            if message.name in _HANDLERS and not message.ignored:
                _HANDLERS[message.name](self, packet, message)
        packet.names, packet.player = conversation.names, conversation.player
        return packet

    def measure_reply(self, way: Direction, asked: float | None, answered: float | None) -> None:
        if asked is not None and answered is not None and answered >= asked:
            times = self.conversation.reply_times
            times[way] = min(answered - asked, times.get(way, answered - asked))

    def _place(self, packet: Packet, forward: bool) -> Side:
        conversation = self.conversation
        self.context.number(conversation)
        if packet.src is None and (direction := self.context.settings.direction):
            self.client_is_forward = (direction == "to_server") == forward
        side = self.to_server if forward == self.client_is_forward else self.to_client
        packet.connection, packet.direction = conversation.number, side.direction
        return side

    def _start_playing(self, packet: Packet, forward: bool) -> None:
        is_request = self._place(packet, forward) is self.to_server
        self.context.saw_server(
            (packet.dst, packet.dport) if is_request else (packet.src, packet.sport), self.dialect
        )
        self.conversation.is_browsing = False
        if self.handshake.is_waiting:  # the capture lacks the answer that the client got
            self.handshake.tries = 0
            self.conversation.ending = ""
            for side in (self.to_server, self.to_client):
                side.expect(None, "", packet.frame, anew=True)

    def name_player(self, client_id: int, name: str) -> None:
        names = self.conversation.names
        if names.get(client_id) != name and 0 <= client_id < MAX_NAMES:
            self.conversation.names = FrozenDict({**names, client_id: name})

    # What single messages change. A user's layer may have other fields, hence `get`.

    def _snapshot(self, packet: Packet, message: Message) -> None:
        if self.snapshots is None:
            self.snapshots = SnapshotHistory(self.dialect, self.context, self.name_player)
        self.snapshots.add(packet, message)

    def _enter_game(self, packet: Packet, message: Message) -> None:
        self.has_entered = True

    def _map_change(self, packet: Packet, message: Message) -> None:
        self.conversation.map = message.fields.get("name")
        self.snapshots = None  # ticks start again, so an old one could pass for a missing base

    def _own_info(self, packet: Packet, message: Message) -> None:
        self.conversation.player = message.fields.get("name")

    def _client_info(self, packet: Packet, message: Message) -> None:
        fields = message.fields
        self.name_player(fields.get("client_id", -1), fields.get("name", ""))
        if fields.get("local"):
            self.conversation.player = self.conversation.player or fields.get("name")

    def _tune_params(self, packet: Packet, message: Message) -> None:
        """With laser_damage still in a list, 0.6's last value, a switch, spills past 0.7's."""
        if packet.dialect != V07 or "extra" not in message.fields:
            return
        try:
            spilled = unpack_ints(bytes.fromhex(message.fields["extra"]))
        except EndsEarly:
            return
        # A 0 there may also be DDNet's jetpack_strength; then the place of laser_damage holds a switch.
        has_damage = message.fields.get("player_collision") not in (0, 1)
        if len(spilled) == 1 or spilled[0] == 100 or (spilled[0] == 0 and has_damage):
            text = (
                "the list still has 0.6's laser_damage; a 0.7 client reads that as player_collision, "
                "and player_collision as player_hooking"
            )
            packet.notes.append(note("removed-in-0.7", text, message, "player_collision"))


_HANDLERS: dict[str, Callable[[Connection, Packet, Message], None]] = {
    "snap": Connection._snapshot,
    "snap_single": Connection._snapshot,
    "snap_empty": Connection._snapshot,
    "enter_game": Connection._enter_game,
    "map_change": Connection._map_change,
    "cl_start_info": Connection._own_info,
    "cl_change_info": Connection._own_info,
    "sv_client_info": Connection._client_info,
    "sv_tune_params": Connection._tune_params,
}


def _note_stray_connless_flag(packet: Packet) -> Packet:
    text = "the connless flag is set on a connection's header; the receiver does not act on what follows"
    packet.notes.append(note("malformed", text, field="connless"))
    for message in packet.messages:
        message.ignored = True
    return packet


def _note_unused_bits(packet: Packet) -> None:
    ack = packet.header.get("ack")
    if ack is None:  # the header is cut short, and has its own note
        return
    old_ack = ack_as_064_reads_it(packet.wire)
    text = f"unused header bits are set; 0.6.4 would read the ack as {old_ack}"
    if old_ack != ack:
        text += f", not {ack}, and drop the packet for it"
    if packet.dialect == V07:
        text += "; a 0.7 peer ignores them"
    packet.notes.append(note("unused-bits", text, field="unused"))
