"""The observers of a connection once chunks flow, and the order in which they see a packet.

`GameObservers.add` states that order, which is the receiver's: the header, each message, and then what is
overdue. An observer records facts on the packet and calls no other; what it needs of another is handed to it.
"""

from functools import partial
from typing import Final

from twdissect.capture.records import BarePayload
from twdissect.common.compiled import Serializable
from twdissect.engine.conversation import CaptureGaps, Conversation
from twdissect.engine.findings import Finding
from twdissect.engine.flow import Context
from twdissect.games.teeworlds.parse.headers import header_of
from twdissect.games.teeworlds.parse.message_types import MessageTypes
from twdissect.games.teeworlds.session import players, receiver
from twdissect.games.teeworlds.session.acks import AckChecker
from twdissect.games.teeworlds.session.arrival import ArrivalWatcher
from twdissect.games.teeworlds.session.capture_gaps import GapFinder
from twdissect.games.teeworlds.session.diagnosis import find_other_layout
from twdissect.games.teeworlds.session.join import ANSWERS, REQUESTS, SNAPSHOT_MESSAGES, JoinTracker
from twdissect.games.teeworlds.session.sequence import (
    BYTES_PER_CHUNK_KEPT,
    SEQUENCE_RANGE,
    VitalChunks,
    distance,
)
from twdissect.games.teeworlds.session.stalls import SilenceTracker
from twdissect.games.teeworlds.snapshots.history import SnapshotHistory
from twdissect.games.teeworlds.wording import endings
from twdissect.games.teeworlds.wording.join import missing_step, owed_step
from twdissect.games.teeworlds.wording.notes import kinds_of
from twdissect.model.records import Direction, Message, Packet

PACKETS_AS_PROOF: Final = 16  # that fit a dialect and a direction, in place of a handshake
OBSERVERS_BYTES: Final = 10_000  # without the chunks, ticks and snapshots that they keep
BYTES_PER_TICK_KEPT: Final = 70
PACKET_FAULTS: Final = kinds_of("token-mismatch", "bad-ack") | {"ack-goes-back"}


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
        self.client, self.server = (
            ChunkSender("to_server", conversation),
            ChunkSender("to_client", conversation),
        )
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
        chunks = len(self.client.chunks.seen) + len(self.server.chunks.seen)
        ticks = len(self.gap_finder.client.ticks.captured) + len(self.gap_finder.server.ticks.captured)
        size = OBSERVERS_BYTES + chunks * BYTES_PER_CHUNK_KEPT + ticks * BYTES_PER_TICK_KEPT
        return size + (self.snapshots.state_bytes if self.snapshots else 0)

    def forget(self) -> None:
        self.client.chunks.forget()
        self.server.chunks.forget()
        if self.snapshots:
            self.snapshots.forget()

    def add(self, packet: Packet, is_from_client: bool) -> None:
        """Takes each packet that has the right token."""
        sender, other = (self.client, self.server) if is_from_client else (self.server, self.client)
        if not self.is_closed:
            self.gap_finder.add(packet, is_from_client)
        if not self._accepts_ack(packet, sender, other):
            for message in packet.messages:  # the user still wants to see what is in them
                if not (message.ignored or message.resend):
                    self._update_world(packet, message)
            self.reject(packet, is_from_client)
            return
        if self.peers.is_running:
            self.silences.add(packet)
        if len(packet.wire) < packet.length:
            self._abandon_join()
        for message in packet.messages:
            is_damaged = message.ignored
            if message.kind == "control" or not (self._is_in_sequence(packet, message, sender) or is_damaged):
                continue
            is_direction_known = self.is_direction_known or self.packets > PACKETS_AS_PROOF
            if is_direction_known and receiver.is_misdirected(packet, message, self.types):
                continue
            if is_damaged:
                find_other_layout(packet, message, self.types)
                continue
            if receiver.accepts(packet, message, self.peers):
                self._advance_join(packet, message, is_from_client)
            self._update_world(packet, message)
        if not self.is_closed:
            sender.chunks.watch_sender(packet)
            other.acks.watch_receiver(packet, sender.chunks, other.chunks)
            if self.bare is None:
                sender.arrival.watch_sender(packet, sender.chunks)
                other.arrival.watch_receiver(packet, other.chunks)
        self.watch_join(packet)

    def reject(self, packet: Packet, is_from_client: bool) -> None:
        """Takes a packet whose token or ack is wrong."""
        if not self.is_closed and self.bare is None and (fault := packet.first_fact(PACKET_FAULTS)):
            (self.client if is_from_client else self.server).arrival.add_dropped(packet, fault)
        self.drop(packet)

    def drop(self, packet: Packet) -> None:
        """Takes a packet of chunks that its receiver drops."""
        for message in packet.messages:
            message.ignored = True
        if self.peers.is_running:  # it was on the wire all the same
            self.silences.add(packet)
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
        conversation.owed = owed_step(join.owed()) if join.is_under_way else ""
        conversation.missing_step = missing_step(join.owed()) if join.is_under_way else None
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
        self.gap_finder.add(packet, is_from_client)
        sender.chunks.watch_sender(packet)
        if sender.arrival.dropped and not sender.acks.is_good(header_of(packet).ack, other.chunks):
            sender.arrival.state_drops(packet.frame, has_close=True)
        elif self.bare is None:
            other.arrival.watch_receiver(packet, other.chunks)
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
        if ack is None or newest is None or distance(newest, ack) <= 0:
            return ""
        return endings.ack_behind(acker.way, ack % SEQUENCE_RANGE, newest % SEQUENCE_RANGE)

    def close(self) -> None:
        self.is_closed, self.peers.is_running = True, False
        if self.snapshots:
            self.snapshots.close()

    def _accepts_ack(self, packet: Packet, sender: ChunkSender, other: ChunkSender) -> bool:
        acked, header = other.chunks, header_of(packet)
        if self.bare is not None or self.is_closed or header.has_unused_bits:
            return True  # pasted packets come in any order, and stray bits have their own note
        ack = header.ack
        if not sender.acks.accepts(packet, ack, acked):
            return False
        if acked.timed is not None and (sent := acked.acknowledge(ack)) is not None:
            self.conversation.record_reply(other.way, sent, packet.time)
        acked.watch_receiver(packet, ack)
        login = self.peers.login_order
        if login is not None and sender is self.server and distance(ack, login) >= 0:
            self.peers.login_order = None
        if sender.acks.was_doubted:
            self._lacks_chunks()
        return True

    def _is_in_sequence(self, packet: Packet, message: Message, sender: ChunkSender) -> bool:
        if message.sequence is not None:
            sender.chunks.track(packet, message, message.sequence, self.conversation)
            if message.order == sender.chunks.newest and not (message.ignored or message.resend):
                sender.acks.last_chunk = message.sequence, header_of(packet).ack
            if sender.chunks.has_gaps:
                self._lacks_chunks()
        return not message.ignored

    def _advance_join(self, packet: Packet, message: Message, is_from_client: bool) -> None:
        if self.is_closed or self.is_cut or self.bare is not None:
            return
        join = self.join
        if join is None:
            if packet.facts or not (message.name in REQUESTS or message.name in ANSWERS):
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

    def _update_world(self, packet: Packet, message: Message) -> None:
        """What a message says is kept even if its receiver drops it: the note tells the user of that."""
        name = message.name
        if name in SNAPSHOT_MESSAGES:
            snapshots = self.snapshots or self._start_snapshots()
            snapshots.may_lack_map_change = self.may_lack_chunks
            snapshots.add(packet, message)
            self.peers.is_running = not self.is_closed and not (self.join and self.join.is_under_way)
        elif name in players.NAMING_MESSAGES:
            players.learn_names(self.conversation, message)
            self.is_named = self.is_named or name == "cl_start_info"
        elif name == "map_change":
            self.conversation.map, self.peers.is_running = message.fields.get("name"), False
            self.conversation.last_heard.clear()
            if self.snapshots:
                self.snapshots.restart()
        elif name in ("redirect", "reconnect") and not self.is_closed:
            self._redirect(packet, message.fields.get("port"))
        elif name == "sv_tune_params":
            receiver.check_tuning(packet, message)

    def _redirect(self, packet: Packet, port: object) -> None:
        self.conversation.state(
            "redirect", Finding("redirected", packet.time, endings.redirected(packet.frame, port))
        )
        self.context.redirect(self.conversation, packet.dst, port if isinstance(port, int) else packet.sport)
        if self.join:
            self.join.is_redirected = True

    def _start_snapshots(self) -> SnapshotHistory:
        name_player = partial(players.set_name, self.conversation)
        stands_alone = self.bare is not None and self.bare.is_last
        snapshots = self.snapshots = SnapshotHistory(
            self.dialect, self.context, name_player, True, stands_alone
        )
        is_teeworlds = self.peers.has_teeworlds_client(self.dialect)
        snapshots.rebuilder.inspector.set_client(None if is_teeworlds else self.peers.ddnet_version)
        return snapshots

    def _lacks_chunks(self) -> None:
        self.may_lack_chunks, self.peers.is_complete = True, False
        if self.snapshots:
            self.snapshots.may_lack_map_change = True
