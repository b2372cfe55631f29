"""The observers of a connection once chunks flow, and the order in which they see a packet.

`GameObservers.add` states that order, which is the receiver's: the header, each message, and then what is
overdue. An observer adds notes to the packet and calls no other; what it needs of another is handed to it.
"""

from functools import partial
from math import inf
from typing import Final

from mypy_extensions import i64

from twdissect.capture.records import BarePayload
from twdissect.common.compiled import Serializable
from twdissect.engine.conversation import SENDER, CaptureGaps, Conversation
from twdissect.engine.findings import Finding
from twdissect.engine.flow import Context
from twdissect.games.teeworlds.notes import DROPPED, first_tagged
from twdissect.games.teeworlds.parse.headers import DecodedHeader, header_of
from twdissect.games.teeworlds.parse.message_types import MessageTypes
from twdissect.games.teeworlds.session import receiver
from twdissect.games.teeworlds.session.acks import AckChecker
from twdissect.games.teeworlds.session.arrival import ArrivalWatcher
from twdissect.games.teeworlds.session.capture_gaps import REMEMBERED, GapFinder
from twdissect.games.teeworlds.session.diagnosis import find_other_layout, is_misdirected
from twdissect.games.teeworlds.session.join import ANSWERS, REQUESTS, JoinTracker
from twdissect.games.teeworlds.session.players import NAMING_MESSAGES, learn_names, set_name
from twdissect.games.teeworlds.session.sequence import SEQUENCE_RANGE, VitalChunks, distance
from twdissect.games.teeworlds.session.stalls import SilenceTracker
from twdissect.games.teeworlds.session.ticks import ABSENT, INPUT, INPUT_TIMING, OTHER, SNAPSHOT, role_of
from twdissect.games.teeworlds.snapshots.history import SnapshotHistory
from twdissect.model.records import Direction, Message, Packet

PACKETS_AS_PROOF: Final = 16  # that fit a dialect and a direction, in place of a handshake
OBSERVERS_BYTES: Final = 22_000  # without the chunks, ticks and snapshots that they keep
BYTES_PER_CHUNK: Final = 64
BYTES_PER_TICK: Final = 32


class ChunkSender(Serializable):
    """The vital chunks and the acks that the client or the server sends."""

    def __init__(self, way: Direction, conversation: Conversation) -> None:
        self.way, self.chunks, self.acks = way, VitalChunks(), AckChecker()
        self.arrival = ArrivalWatcher(way, conversation)


class GameObservers(Serializable):
    def __init__(
        self,
        context: Context,
        conversation: Conversation,
        dialect: str,
        types: MessageTypes,
        bare: BarePayload | None,
    ) -> None:
        self.context, self.conversation, self.dialect, self.types = context, conversation, dialect, types
        self.bare = bare
        gaps = conversation.gaps = CaptureGaps("messages")
        self.gap_finder = GapFinder(gaps)
        self.client = ChunkSender("to_server", conversation)
        self.server = ChunkSender("to_client", conversation)
        self.silences = SilenceTracker(conversation, gaps)
        self.peers = receiver.Peers(conversation, bare is not None)
        self.join: JoinTracker | None = None
        self.snapshots: SnapshotHistory | None = None
        self.packets = 0  # with chunks
        self.is_direction_known = bare is not None and bare.direction is not None
        self.is_closed = self.may_lack_chunks = False
        self.is_joining = True  # as the conversation was last told
        self.is_named = False  # the client has said who its player is
        self.is_cut = False  # by the snap length

    @property
    def state_bytes(self) -> int:
        size = OBSERVERS_BYTES + min(self.conversation.reliable, SEQUENCE_RANGE) * BYTES_PER_CHUNK
        size += min(self.packets, 2 * REMEMBERED) * BYTES_PER_TICK
        return size + (self.snapshots.state_bytes if self.snapshots else 0)

    def forget(self) -> None:
        if self.snapshots:
            self.snapshots.forget()

    def add(self, packet: Packet, is_from_client: bool) -> None:
        """Takes each packet that has the right token."""
        sender, other = (self.client, self.server) if is_from_client else (self.server, self.client)
        header, now = header_of(packet), packet.time or 0.0
        if not self.is_closed:
            self.gap_finder.add(packet, header, is_from_client)
        if not self._accepts_ack(packet, header, now, sender, other):
            for message in packet.messages:  # the user still wants to see what is in them
                if not (message.ignored or message.resend):
                    self._update_world(packet, message, role_of(message))
            self.reject(packet, is_from_client)
            return
        if self.peers.is_running:
            self.silences.add(packet, is_from_client)
        if len(packet.wire) < packet.length:
            self._abandon_join()
        for message in packet.messages:
            if message.kind != "control":
                self._add_message(packet, message, sender)
        if not self.is_closed:
            sender.chunks.watch_sender(packet)
            other.acks.watch_receiver(packet, sender.chunks, other.chunks)
            if self.bare is None:
                sender.arrival.watch_sender(packet, now, sender.chunks)
                other.arrival.watch_receiver(packet, header, now, other.chunks)
        self.watch_join(packet)

    def reject(self, packet: Packet, is_from_client: bool) -> None:
        """Takes a packet whose token or ack is wrong."""
        if not self.is_closed and self.bare is None and (fault := first_tagged(packet, DROPPED)):
            sender = self.client if is_from_client else self.server
            sender.arrival.add_dropped(packet, fault, sender.acks)
        self.drop(packet)

    def drop(self, packet: Packet) -> None:
        """Takes a packet of chunks that its receiver drops."""
        for message in packet.messages:
            message.ignored = True
        if self.peers.is_running:  # it was on the wire all the same
            self.silences.add(packet, packet.direction == "to_server")
        self.watch_join(packet)

    def watch_join(self, packet: Packet) -> None:
        """Comes last for every packet, also for one that is dropped."""
        join, conversation = self.join, self.conversation
        if not self.is_closed:
            self.peers.watch_short_request(packet)
        if self.client.acks.is_refuted or self.server.acks.is_refuted:
            self.gap_finder.distrust_acks(of_client=self.client.acks.is_refuted)
        if join is None or self.is_closed:
            return
        if join.is_under_way:
            join.watch(packet)
        elif not self.is_joining:
            return
        self.is_joining = join.is_under_way
        conversation.entered = join.entered
        step = join.next_step() if join.is_under_way else None
        conversation.owed = step.clause if step else ""
        conversation.missing_step = (step.side, step.name) if step else None
        if join.is_stalled:
            conversation.state("join", join.finding(packet.frame))
        else:
            conversation.withdraw("join")

    def start_join(self, is_accepted: bool, server_heard: float | None) -> JoinTracker:
        join = self.join = JoinTracker(self.peers, server_heard)
        self.peers.is_complete = is_accepted
        if self.snapshots:  # the capture began mid-game, and this is a new map
            join.entered, join.is_first_map = True, False
        if is_accepted:
            self.is_direction_known = True
            self.gap_finder.start_from_handshake()
            self.client.chunks.start()
            self.server.chunks.start()
        return join

    def add_close(self, packet: Packet, is_from_client: bool, is_by_choice: bool) -> bool:
        """Whether the close ends a join, and the player had surely not entered the game."""
        join = self.join
        sender, other = (self.client, self.server) if is_from_client else (self.server, self.client)
        self.peers.watch_short_request(packet, is_last=True)
        header = header_of(packet)
        self.gap_finder.add(packet, header, is_from_client)
        sender.chunks.watch_sender(packet)
        if sender.arrival.dropped and not sender.acks.is_good(header.ack, other.chunks):
            sender.arrival.state_drops(packet.frame, has_close=True)
        elif self.bare is None:
            other.arrival.watch_receiver(packet, header, packet.time or 0.0, other.chunks)
        is_refusal = is_by_choice and not is_from_client
        if is_refusal:
            sender.arrival.excuse_receiver()
        if join is None or not join.is_under_way:
            return False
        if not join.give_up(packet, is_refusal and not join.is_redirected):
            self.conversation.entered, self.conversation.missing_step = join.entered or None, None
            return False
        if join.is_stalled:
            self.conversation.state("join", join.finding(packet.frame))
        return not join.entered

    def ack_behind(self, of_client: bool) -> str:
        """A sentence for the ending, if that side's ack is behind the other's vital chunks."""
        acker, sender = (self.client, self.server) if of_client else (self.server, self.client)
        ack, newest = acker.acks.highest, sender.chunks.newest
        if ack < 0 or newest is None or distance(newest, ack) <= 0:
            return ""
        reached = newest % SEQUENCE_RANGE
        return f" The {SENDER[acker.way]}'s ack stayed at {ack}, and the vital chunks had reached {reached}."

    def close(self) -> None:
        self.is_closed, self.peers.is_running = True, False
        if self.snapshots:
            self.snapshots.close()

    def _accepts_ack(
        self, packet: Packet, header: DecodedHeader, now: float, sender: ChunkSender, other: ChunkSender
    ) -> bool:
        acked = other.chunks
        if self.bare is not None or self.is_closed or header.has_unused_bits:
            return True  # pasted packets come in any order, and stray bits have their own note
        ack = header.ack
        if not sender.acks.accepts(packet, ack, now, acked):
            return False
        if (sent := acked.acknowledge(ack)) is not None:
            self.conversation.record_reply(other.way, sent, packet.time)
        acked.watch_receiver(packet, ack)
        login = self.peers.login_order
        if login is not None and sender is self.server and distance(ack, login) >= 0:
            self.peers.login_order = None
        if sender.acks.was_doubted:
            self._lacks_chunks()
        return True

    def _add_message(self, packet: Packet, message: Message, sender: ChunkSender) -> None:
        is_damaged, is_from_client, role = message.ignored, sender is self.client, role_of(message)
        if message.sequence is not None:
            self._track(packet, message, message.sequence, sender)
        if message.ignored and not is_damaged:
            return
        if self._may_be_misdirected(role, is_from_client) and is_misdirected(packet, message, self.types):
            return
        if is_damaged:
            if is_from_client:
                find_other_layout(packet, message, self.types)
            return
        if role == SNAPSHOT:
            self._add_snapshot(packet, message, sender)
        elif role == INPUT:
            self._add_input(packet, message, sender)
        elif role == INPUT_TIMING:
            receiver.check_input_timing(packet, message, self.peers)
            self.client.arrival.add_answer()
        elif receiver.accepts(packet, message, self.peers):
            self._advance_join(packet, message, is_from_client)
        self._update_world(packet, message, role)

    def _add_snapshot(self, packet: Packet, message: Message, sender: ChunkSender) -> None:
        tick = message.number("tick", ABSENT)
        if receiver.accepts_snapshot(packet, message, tick, self.peers) and sender is self.server:
            if not packet.notes:
                sender.arrival.await_answer(packet)
            if self.join and not self.is_closed:
                self.join.add_snapshot(packet, tick)

    def _add_input(self, packet: Packet, message: Message, sender: ChunkSender) -> None:
        ack = message.number("ack_snapshot", ABSENT)
        if ack != ABSENT:
            self.server.arrival.add_answer(ack)
        if receiver.accepts_input(packet, message, ack, self.peers) and sender is self.client:
            if not packet.notes:
                sender.arrival.await_answer(packet)
            if self.join and not self.is_closed:
                self.join.add_input(packet, message, ack)

    def _track(self, packet: Packet, message: Message, sequence: int, sender: ChunkSender) -> None:
        sender.chunks.track(packet, message, sequence, self.conversation)
        if not (message.ignored or message.resend) and message.order >= (sender.chunks.newest or 0):
            sender.acks.last_chunk, sender.acks.last_chunks_ack = sequence, header_of(packet).ack
        if sender.chunks.has_gaps:
            self._lacks_chunks()

    def _may_be_misdirected(self, role: i64, is_from_client: bool) -> bool:
        if not self.is_direction_known and self.packets <= PACKETS_AS_PROOF:
            return False
        return role == OTHER or (role == INPUT) != is_from_client

    def _advance_join(self, packet: Packet, message: Message, is_from_client: bool) -> None:
        if self.is_closed or self.is_cut or self.bare is not None:
            return
        join = self.join
        if join is None:
            if packet.notes or not (message.name in REQUESTS or message.name in ANSWERS):
                return
            join = self.start_join(is_accepted=False, server_heard=None)
        if is_from_client:
            join.add_from_client(packet, message)
        else:
            join.add_from_server(packet, message)

    def _abandon_join(self) -> None:
        """The snap length leaves too little to follow it."""
        if self.join:
            self.is_cut, self.join, self.peers.is_complete = True, None, False
            self.conversation.owed, self.conversation.missing_step = "", None
            self.conversation.withdraw("join")
            self.conversation.entered = self.conversation.entered or None

    def _update_world(self, packet: Packet, message: Message, role: i64) -> None:
        """What a message says is kept even if its receiver drops it: the note tells the user of that."""
        name = message.name
        if role == SNAPSHOT:
            snapshots = self.snapshots or self._start_snapshots()
            snapshots.may_lack_map_change = self.may_lack_chunks
            snapshots.add(packet, message)
            self.peers.is_running = not self.is_closed and not (self.join and self.join.is_under_way)
        elif role != OTHER:
            return
        elif name in NAMING_MESSAGES:
            learn_names(self.conversation, message)
            self.is_named = self.is_named or name == "cl_start_info"
        elif name == "map_change":
            self.conversation.map, self.peers.is_running = message.fields.get("name"), False
            self.conversation.client_heard = self.conversation.server_heard = inf
            if self.snapshots:
                self.snapshots.restart()
        elif name in ("redirect", "reconnect") and not self.is_closed:
            self._redirect(packet, message.fields.get("port"))
        elif name == "sv_tune_params":
            receiver.check_tuning(packet, message)

    def _redirect(self, packet: Packet, port: object) -> None:
        order = "to connect anew" if port is None else f"to connect to port {port}"
        text = f"In frame {packet.frame}, the server told the client {order}."
        self.conversation.state("redirect", Finding("redirected", packet.time, text))
        self.context.redirect(self.conversation, packet.dst, port if isinstance(port, int) else packet.sport)
        if self.join:
            self.join.is_redirected = True

    def _start_snapshots(self) -> SnapshotHistory:
        name_player = partial(set_name, self.conversation)
        stands_alone = self.bare is not None and self.bare.is_last
        snapshots = self.snapshots = SnapshotHistory(self.dialect, self.context, name_player, stands_alone)
        is_teeworlds = self.peers.has_teeworlds_client(self.dialect)
        snapshots.rebuilder.inspector.set_client(None if is_teeworlds else self.peers.ddnet_version)
        return snapshots

    def _lacks_chunks(self) -> None:
        self.may_lack_chunks, self.peers.is_complete = True, False
        if self.snapshots:
            self.snapshots.may_lack_map_change = True
