"""The state of a connection once chunks flow: checks each packet as its receiver would.

The order is the receiver's: the ack, then each chunk's sequence number, then the rules for its message.
What passes may move the join on, or change the map, the names or the snapshots.
"""

from functools import partial

from twdissect.capture.records import BarePayload
from twdissect.engine.conversation import STALL_SECONDS, CaptureGaps, Conversation
from twdissect.engine.flow import Context
from twdissect.games.teeworlds.parse import checks
from twdissect.games.teeworlds.parse.parser import Parser
from twdissect.games.teeworlds.session import players
from twdissect.games.teeworlds.session.acks import AckChecker
from twdissect.games.teeworlds.session.capture_gaps import GapFinder
from twdissect.games.teeworlds.session.join import ANSWERS, REQUESTS, SNAPSHOT_MESSAGES, JoinTracker
from twdissect.games.teeworlds.session.receiver import (
    INPUT_SIZE,
    MAX_SNAPSHOT_PART,
    TIMELY_INPUT,
    UNCHECKED_LISTINGS,
    ReceiverRules,
    data_size,
    is_misdirected,
)
from twdissect.games.teeworlds.session.sequence import BYTES_PER_CHUNK_KEPT, VitalChunks, distance
from twdissect.games.teeworlds.session.stalls import SilenceTracker
from twdissect.games.teeworlds.snapshots.history import SnapshotHistory
from twdissect.model.records import Direction, Message, Packet

PACKETS_AS_PROOF = 16  # that fit a dialect and a direction, in place of a handshake


class ChunkSender:
    __slots__ = ("acks", "chunks")

    def __init__(self) -> None:
        self.chunks, self.acks = VitalChunks(), AckChecker()


class GameTracker:
    def __init__(
        self, context: Context, conversation: Conversation, parser: Parser, bare: BarePayload | None
    ) -> None:
        self.context, self.conversation, self.parser = context, conversation, parser
        self.is_bare = bare is not None
        self.stands_alone = bare is not None and bare.is_last
        self.client, self.server = ChunkSender(), ChunkSender()
        conversation.gaps = CaptureGaps("messages")
        self.gap_finder = GapFinder(conversation.gaps)
        self.silences = SilenceTracker(conversation, conversation.gaps)
        self.rules = ReceiverRules()
        self.join: JoinTracker | None = None
        self.snapshots: SnapshotHistory | None = None
        self.calm_until = 0.0  # neither side can have stalled before this time
        self.packets = 0  # with chunks
        self.is_direction_known = bare is not None and bare.direction is not None
        self.is_running = False  # snapshots flow
        self.is_closed = False
        self.may_lack_chunks = False
        self.is_cut = False  # by the snap length
        self.is_routine = False  # nothing is being watched, so snapshots and inputs need no checks

    @property
    def state_bytes(self) -> int:
        size = (len(self.client.chunks.seen) + len(self.server.chunks.seen)) * BYTES_PER_CHUNK_KEPT
        return size + (self.snapshots.state_bytes if self.snapshots else 0)

    def start_join(self, is_accepted: bool, server_heard: float | None) -> JoinTracker:
        self.join = JoinTracker(is_complete=is_accepted)
        if self.snapshots:  # the capture began mid-game, and this is a new map
            self.join.entered, self.join.is_first_map = True, False
        if server_heard is not None:
            self.join.hear_server(server_heard)
        if is_accepted:
            self.is_direction_known = True
            self.gap_finder.start_from_handshake()
            self.client.chunks.start()
            self.server.chunks.start()
        return self.join

    def add(self, packet: Packet, is_from_client: bool) -> None:
        """Takes a packet with the right token. Nearly all of a game are inputs and snapshots alone."""
        sender = self.client if is_from_client else self.server
        if not self.is_closed:
            self.gap_finder.add(packet, is_from_client)
        if self.is_routine and (
            packet.header["ack"] == sender.acks.trusted or self._takes_mere_ack(packet, sender)
        ):
            if self.calm_until - STALL_SECONDS <= (now := packet.time or 0.0) < self.calm_until:
                self.conversation.last_heard[packet.direction] = now
            else:
                self._track_silence(packet)
            for message in packet.messages:
                name = message.name
                if message.vital is not False or message.ignored:
                    self._add_message(packet, message, sender)
                elif is_from_client:
                    if name != "input" or message.fields.get("input_size") != INPUT_SIZE:
                        self._add_message(packet, message, sender)
                elif (
                    name in SNAPSHOT_MESSAGES
                    and self.snapshots
                    and (message.size <= MAX_SNAPSHOT_PART or data_size(message) <= MAX_SNAPSHOT_PART)
                ):
                    self.snapshots.add(packet, message)
                elif name != "input_timing" or message.fields.get("time_left") not in TIMELY_INPUT:
                    self._add_message(packet, message, sender)
        else:
            self.add_carefully(packet)

    def add_carefully(self, packet: Packet) -> None:
        is_from_client = packet.direction == "to_server"
        sender, receiver = (self.client, self.server) if is_from_client else (self.server, self.client)
        ack = packet.header.get("ack")
        if ack is not None and not self._check_ack(packet, ack, sender, receiver):
            for message in packet.messages:  # the user still wants to see what is in them
                if not (message.ignored or message.resend):
                    self._record(packet, message)
            self.add_dropped(packet)
            return
        if self.is_running:
            self._track_silence(packet)
        if self.join and any(each.code == "truncated" for each in packet.notes):
            self.is_cut, self.join = True, None  # too little is left to follow it
            self.conversation.ending = self.conversation.owed = ""
            self.conversation.entered = self.conversation.entered or None
        for message in packet.messages:
            if message.kind != "control":
                self._add_message(packet, message, sender)
        if not self.is_closed:
            sender.chunks.watch_sender(packet)
            receiver.acks.watch_receiver(packet, sender.chunks, receiver.chunks)
        self.watch_join(packet)

    def add_dropped(self, packet: Packet) -> None:
        for message in packet.messages:
            message.ignored = True
        self.watch_join(packet)

    def watch_join(self, packet: Packet) -> None:
        join, conversation = self.join, self.conversation
        if self.client.acks.is_refuted or self.server.acks.is_refuted:
            self.gap_finder.distrust_acks(of_client=self.client.acks.is_refuted)
        if join and not self.is_closed:
            if join.is_under_way:
                join.watch(packet, self._is_lossy(), conversation.lacks_frames)
            conversation.entered = join.entered
            conversation.owed = join.missing() if join.is_under_way else ""
            conversation.ending = f"The join stalled. {join.summary()}" if join.is_stalled else ""
        self._update_routine()

    def unacknowledged(self, by_client: bool) -> str:
        """A sentence for the ending, if that side's ack is behind the other's vital chunks."""
        acker, sender = (self.client, self.server) if by_client else (self.server, self.client)
        ack, newest = acker.acks.highest, sender.chunks.newest
        if ack is None or newest is None or distance(newest, ack) <= 0:
            return ""
        side = "client" if by_client else "server"
        return f" The {side}'s ack stayed at {ack % 1024}, and the vital chunks had reached {newest % 1024}."

    def end_join(self, close: Packet, refusal: str) -> str | None:
        """Takes the close, and the server's reason if it refuses the client.

        None if the player had entered the game, or may have. Else what the reason leaves to be said.
        """
        join = self.join
        (self.client if close.direction == "to_server" else self.server).chunks.watch_sender(close)
        if join is None or not join.is_under_way:
            return None
        may_have_entered = self.conversation.lacks_frames and join.may_lack_steps(close)
        if may_have_entered or not join.give_up(close, refusal):
            self.conversation.entered = join.entered or None
            return None
        if join.entered:
            return None
        return "" if refusal else join.summary()

    def close(self) -> None:
        self.is_closed, self.is_running, self.is_routine = True, False, False
        if self.snapshots:
            self.snapshots.close()

    def _takes_mere_ack(self, packet: Packet, sender: ChunkSender) -> bool:
        """Takes in the packet's ack if that is sound, and if no vital chunk or note comes with it."""
        receiver = self.server if sender is self.client else self.client
        ack = packet.header["ack"]
        if packet.notes or self.is_bare or not sender.acks.is_sound(ack, receiver.chunks):
            return False
        for message in packet.messages:
            if message.vital:
                return False
        return self._check_ack(packet, ack, sender, receiver)

    def _check_ack(self, packet: Packet, ack: int, sender: ChunkSender, receiver: ChunkSender) -> bool:
        acked = receiver.chunks
        if self.is_bare or self.is_closed or "unused" in packet.header:
            return True  # pasted packets come in any order, and stray bits have their own note
        if not sender.acks.accepts(packet, ack, acked):
            return False
        if acked.timed:
            way: Direction = "to_client" if sender is self.client else "to_server"
            self.conversation.record_reply(way, acked.acknowledge(ack), packet.time)
        if acked.gap:
            acked.watch_receiver(packet, ack)
        login = self.rules.login_order
        if login is not None and sender is self.server and distance(ack, login) >= 0:
            self.rules.login_order = None
        if sender.acks.was_doubted:
            self._lacks_chunks()
        return True

    def _add_message(self, packet: Packet, message: Message, sender: ChunkSender) -> None:
        is_damaged = message.ignored
        if message.sequence is not None:
            sender.chunks.track(packet, message, message.sequence, self.conversation)
            if message.order == sender.chunks.newest and not (message.ignored or message.resend):
                sender.acks.last_chunk = message.sequence, packet.header["ack"]
            if sender.chunks.has_gaps:
                self._lacks_chunks()
            if message.name in UNCHECKED_LISTINGS and packet.direction == "to_client" and self.is_routine:
                self.is_routine = sender.chunks.gap is None
                return
        if message.ignored and not is_damaged:
            return
        is_direction_known = self.is_direction_known or self.packets > PACKETS_AS_PROOF
        if (is_direction_known and is_misdirected(packet, message, self.parser)) or is_damaged:
            return
        is_complete = self.join is not None and self.join.is_complete
        # After a change of map, an input that is still under way has a tick of the old one.
        is_same_map = self.is_running and not self.conversation.lacks_frames
        is_exempt = message.name == "unknown" or (message.name == "input_timing" and not is_same_map)
        if is_exempt or self.rules.accepts(packet, message, is_complete):
            self._advance_join(packet, message)
        self._record(packet, message)
        self._update_routine()

    def _advance_join(self, packet: Packet, message: Message) -> None:
        if self.is_closed or self.is_cut or self.is_bare:
            return
        if self.join is None:
            if packet.notes or not (message.name in REQUESTS or message.name in ANSWERS):
                return
            self.start_join(is_accepted=False, server_heard=None)
        if self.join and packet.direction == "to_server":
            self.join.has_ddnet_client = self.rules.has_ddnet_client
            self.join.add_from_client(packet, message)
        elif self.join:
            self.join.add_from_server(packet, message)

    def _record(self, packet: Packet, message: Message) -> None:
        """What a message says is kept even if its receiver drops it: the note tells the user of that."""
        name = message.name
        if name in SNAPSHOT_MESSAGES:
            if self.snapshots is None:
                name_player = partial(players.set_name, self.conversation)
                self.snapshots = SnapshotHistory(
                    self.parser.dialect,
                    self.context,
                    name_player,
                    may_wait=True,
                    stands_alone=self.stands_alone,
                )
            self.snapshots.may_lack_map_change = self.may_lack_chunks
            self.snapshots.add(packet, message)
            self.is_running = not self.is_closed and not (self.join and self.join.is_under_way)
        elif name in players.NAMING_MESSAGES:
            players.learn_names(self.conversation, message)
        elif name == "map_change":
            self.conversation.map, self.is_running = message.fields.get("name"), False
            self.conversation.last_heard.clear()
            if self.snapshots:
                self.snapshots.restart()
        elif name == "sv_tune_params":
            checks.check_tuning(packet, message)

    def _track_silence(self, packet: Packet) -> None:
        self.silences.add(packet)
        self.calm_until = min(self.conversation.last_heard.values(), default=-STALL_SECONDS) + STALL_SECONDS

    def _lacks_chunks(self) -> None:
        self.may_lack_chunks = True
        if self.join:
            self.join.is_complete = False
        if self.snapshots:
            self.snapshots.may_lack_map_change = True

    def _is_lossy(self) -> bool:
        return self.conversation.resends > 0

    def _update_routine(self) -> None:
        client, server = self.client, self.server
        is_watching = client.acks.doubt or server.acks.doubt or client.chunks.gap or server.chunks.gap
        self.is_routine = self.is_running and not is_watching and not (self.join and self.join.needs_packets)
