"""One connection: hands each packet to the trackers beside this module, and records what they find.

A packet's token is checked first, then its ack and its chunks' sequence numbers. Each message that the
receiver will act on may then change the map, the names or the snapshots.
"""

from functools import partial

from twdissect.dissector.conversation import Conversation
from twdissect.dissector.flow import Context
from twdissect.model import Direction, Message, Packet
from twdissect.notes import note
from twdissect.teeworlds import checks
from twdissect.teeworlds.parser import GAME, Parsers
from twdissect.teeworlds.snapshots.history import SnapshotHistory
from twdissect.teeworlds.state import players
from twdissect.teeworlds.state.handshake import DIALECT_EVIDENCE, HandshakeTracker
from twdissect.teeworlds.state.sequence import VitalChunks
from twdissect.text import quoted

PACKETS_AS_PROOF = 16  # that fit a dialect, in place of a handshake
SNAPSHOT_MESSAGES = frozenset({"snap", "snap_single", "snap_empty"})


class TeeworldsConnection:
    def __init__(self, context: Context, dialect: str, client_is_forward: bool, evidence: str) -> None:
        self.context = context
        self.conversation = Conversation(GAME, dialect=dialect, evidence=evidence, is_browsing=True)
        self.dialect, self.parser = dialect, context.shared(Parsers)[dialect]
        self.client_is_forward = client_is_forward
        self.handshake = HandshakeTracker()
        self.from_client, self.from_server = VitalChunks(), VitalChunks()
        self.snapshots: SnapshotHistory | None = None
        self.chunk_packets = 0
        self.first_damage = ""  # who sent the first malformed packet, and where
        self.is_settled = False  # the dialect and the direction are known
        self.has_entered = self.is_closed = False

    @property
    def is_proven(self) -> bool:
        return self.handshake.is_accepted or self.chunk_packets >= PACKETS_AS_PROOF

    def switch_dialect(self, dialect: str) -> None:
        if dialect != self.dialect:
            self.dialect = self.conversation.dialect = dialect
            self.parser, self.snapshots = self.context.shared(Parsers)[dialect], None
            if not self.handshake.is_waiting:
                self.handshake.forget_tokens()
                self.from_client, self.from_server = VitalChunks(), VitalChunks()

    def add(self, packet: Packet, forward: bool) -> Packet:
        """Takes in any packet but a connectionless one."""
        self._set_direction(packet, forward)
        header = packet.header
        if not self.first_damage and any(each.code == "malformed" for each in packet.notes):
            self.first_damage = f"The {_sender(packet)} sent a malformed packet in frame {packet.frame}"
        if "connless" in header["flags"] and "extra" not in header:
            checks.note_stray_connless_flag(packet)
            _ignore(packet)
        elif "control" in header["flags"] and packet.messages:
            self._add_control(packet, packet.messages[0])
        else:
            self.add_chunks(packet, forward)
        return self.conversation.stamp(packet)

    def add_connless(self, packet: Packet, forward: bool) -> Packet:
        self._set_direction(packet, forward)
        if packet.direction == "to_client":
            self.context.saw_server((packet.src, packet.sport), packet.dialect)
        for message in packet.messages:
            self.conversation.map = self.conversation.map or message.fields.get("map")
        return self.conversation.stamp(packet)

    def add_chunks(self, packet: Packet, forward: bool) -> Packet:
        """Every packet of a running game comes straight here."""
        conversation, header = self.conversation, packet.header
        if not self.chunk_packets:
            self._start_game(packet, forward)
        self.chunk_packets += 1
        packet.connection = conversation.number
        if forward == self.client_is_forward:
            packet.direction = "to_server"
            expected, own, other = self.handshake.to_server, self.from_client, self.from_server
        else:
            packet.direction = "to_client"
            expected, own, other = self.handshake.to_client, self.from_server, self.from_client
        if "unused" in header:
            checks.note_unused_bits(packet)
        token = header.get("token")
        if token != expected.value and not expected.accepts_other(packet, token):
            _ignore(packet)
            return packet
        packet.remarks = expected.remarks
        if other.timed:
            way: Direction = "to_client" if packet.direction == "to_server" else "to_server"
            self._record_reply(way, other.acknowledge(header.get("ack", 0)), packet.time)
        for message in packet.messages:
            if message.sequence is not None:
                own.track(packet, message, message.sequence, conversation)
            if message.ignored:
                continue
            if message.name in SNAPSHOT_MESSAGES:
                (self.snapshots or self._start_snapshots()).add(packet, message)
            elif message.name != "input":
                self._add_message(packet, message)
        packet.names, packet.player = conversation.names, conversation.player
        return packet

    def _add_message(self, packet: Packet, message: Message) -> None:
        if message.name in players.NAMING_MESSAGES:
            players.learn_names(self.conversation, message)
        elif message.name == "enter_game":
            self.has_entered = True
        elif message.name == "map_change":
            self.conversation.map = message.fields.get("name")
            self.snapshots = None  # ticks start again, so an old one could pass for a missing base
        elif message.name == "sv_tune_params":
            checks.check_tuning(packet, message)

    def _add_control(self, packet: Packet, message: Message) -> None:
        if self.handshake.accepts_token(packet, message):
            if message.name in ("connect", "token") and packet.direction == "to_server":
                self._add_request(packet, message)
            elif message.name in ("connect_accept", "token"):
                self._add_answer(packet, message)
            elif message.name == "close" and not self.is_closed:
                self._close(packet, message)
        if "unused" in packet.header:
            checks.note_unused_bits(packet)

    def _add_request(self, packet: Packet, message: Message) -> None:
        self.handshake.request(packet, message, self.context.servers.get((packet.dst, packet.dport), set()))
        self._record_handshake()

    def _add_answer(self, packet: Packet, message: Message) -> None:
        if self.handshake.tries == 1:
            self._record_reply("to_server", self.handshake.last_try, packet.time)
        self.handshake.answer(packet, message)
        self._record_handshake()
        self.context.saw_server((packet.src, packet.sport), packet.dialect)
        if message.name == "connect_accept":
            self.is_settled = True
            if not self.context.settings.dialect:
                self.conversation.evidence = DIALECT_EVIDENCE[packet.dialect]
            self.from_client.start()
            self.from_server.start()

    def _record_handshake(self) -> None:
        if self.handshake.is_joining:
            self.conversation.is_browsing = False
        if not self.is_closed:
            self.conversation.ending = self.handshake.status

    def _record_reply(self, way: Direction, asked: float | None, answered: float | None) -> None:
        if asked is not None and answered is not None and answered >= asked:
            times = self.conversation.reply_times
            times[way] = min(answered - asked, times.get(way, answered - asked))

    def _close(self, packet: Packet, message: Message) -> None:
        reason = message.fields.get("reason", "")
        if packet.direction == "to_client" and reason.startswith("Wrong version"):
            finding = "the server refuses the client's network version"
            packet.notes.append(note("version-mismatch", finding, "", message, "reason"))
        self.is_closed = True
        self.conversation.ending = self._ending(packet, reason)
        self.conversation.is_browsing = False
        if self.snapshots:
            self.snapshots.close()

    def _ending(self, close: Packet, reason: str) -> str:
        why = f": {quoted(reason)}" if reason else " without a reason"
        if close.direction == "to_server" and self.handshake.is_waiting:
            return f"{self.handshake.unanswered()}; then it gave up{why if reason else ''}."
        # The players' names tell as well, should the capture have lost `enter_game`.
        if not self.handshake.is_accepted or self.has_entered or self.conversation.names:
            return f"The {_sender(close)} closed the connection{why}."
        closing = f"{_sender(close)} closed the connection before the player had entered the game{why}"
        return f"{self.first_damage}; later the {closing}." if self.first_damage else f"The {closing}."

    def _set_direction(self, packet: Packet, forward: bool) -> None:
        self.context.number(self.conversation)
        if packet.src is None and (direction := self.context.settings.direction):
            self.client_is_forward = (direction == "to_server") == forward
        packet.direction = "to_server" if forward == self.client_is_forward else "to_client"

    def _start_game(self, packet: Packet, forward: bool) -> None:
        self._set_direction(packet, forward)
        is_request = packet.direction == "to_server"
        server = (packet.dst, packet.dport) if is_request else (packet.src, packet.sport)
        self.context.saw_server(server, self.dialect)
        self.conversation.is_browsing = False
        if self.handshake.is_waiting:
            self.handshake.assume_answered()
            self.conversation.ending = ""

    def _start_snapshots(self) -> SnapshotHistory:
        name_player = partial(players.set_name, self.conversation)
        self.snapshots = SnapshotHistory(self.dialect, self.context, name_player)
        return self.snapshots


def _sender(packet: Packet) -> str:
    return "client" if packet.direction == "to_server" else "server"


def _ignore(packet: Packet) -> None:
    for message in packet.messages:
        message.ignored = True
