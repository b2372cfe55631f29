"""One connection, from its first request to its close.

`add` gives a packet its direction, and checks its header and its token. Control messages then go to the
handshake's tracker, and chunks to the `GameObservers`. Those are only made once the client has sent more
than a request, so that a flood of spoofed requests costs little memory.
"""

from typing import Final

from twdissect.capture.records import BarePayload, IcmpError
from twdissect.common.compiled import Serializable
from twdissect.common.text import quoted
from twdissect.engine.conversation import SENDER, Conversation
from twdissect.engine.findings import Cause, Close, Party
from twdissect.engine.flow import Context
from twdissect.engine.verdict import icmp_clause, icmp_meaning
from twdissect.games.teeworlds.layers.kinds import DDNET, V064
from twdissect.games.teeworlds.notes import DROPPED, VERSION_MISMATCH, first_tagged
from twdissect.games.teeworlds.parse.detection import direction
from twdissect.games.teeworlds.parse.headers import header_of
from twdissect.games.teeworlds.parse.parser import GAME, Parsers
from twdissect.games.teeworlds.session import addresses, receiver
from twdissect.games.teeworlds.session.diagnosis import find_overflow, is_misdirected
from twdissect.games.teeworlds.session.game import PACKETS_AS_PROOF, GameObservers
from twdissect.games.teeworlds.session.handshake import DIALECT_EVIDENCE, HandshakeTracker
from twdissect.games.teeworlds.session.join import FIRST_STEP, cause_in
from twdissect.games.teeworlds.session.senders import SenderEvidence
from twdissect.model.notes import DUPLICATE, MALFORMED, UNREACHABLE
from twdissect.model.records import Message, Packet

# How the games word a close: for want of acks, for want of any packet, and for the client's own doing.
_UNACKNOWLEDGED: Final = "Too weak connection"
_TIMEOUT: Final = "Timeout"
_CLIENTS_FAULTS: Final = ("Wrong password", "Wrong version", "You have been banned")


class TeeworldsConnection(Serializable):
    def __init__(
        self,
        context: Context,
        parsers: Parsers,
        dialect: str,
        client_is_forward: bool,
        bare: BarePayload | None,
    ) -> None:
        """`bare` is the first payload of a source that has no addresses."""
        self.context, self.parsers, self.bare = context, parsers, bare
        self.conversation = Conversation(GAME, dialect=dialect, is_browsing=True)
        self.dialect, self.parser = dialect, parsers[dialect]
        self.client_is_forward = client_is_forward
        self._handshake: HandshakeTracker | None = None
        self.game: GameObservers | None = None
        self.is_settled = False  # the dialect and the direction are known
        self.is_closed = False
        self.is_skimmed = False  # no output reads its chunks, so they are neither observed nor passed on
        self.first_frame = self.server_frame = 0  # the latter is a recent one of the server's
        self.icmp_error: IcmpError | None = None  # the first, until a packet has its note
        self._has_icmp_error = False
        self._client_updated = self._server_updated = 0.0  # when the other flows were last told of each
        # The first packet, if no handshake came before.
        self._unanswered: addresses.RecentPacket | None = None
        self._senders = SenderEvidence() if bare is not None and not bare.is_last else None

    @property
    def handshake(self) -> HandshakeTracker:
        """Those who only ask for a server's info, as in a flood, never need one."""
        if self._handshake is None:
            self._handshake = HandshakeTracker()
        return self._handshake

    @property
    def chunk_packets(self) -> int:
        return self.game.packets if self.game else 0

    @property
    def is_proven(self) -> bool:
        return self.handshake.is_accepted or self.chunk_packets >= PACKETS_AS_PROOF

    def switch_dialect(self, dialect: str) -> None:
        if dialect != self.dialect:
            self.dialect = self.conversation.dialect = dialect
            self.parser = self.parsers[dialect]
            if not self.handshake.is_waiting:
                self.handshake.forget_tokens()
            self.release()
            self.game = None

    def release(self) -> None:
        """No delta waits any longer for its base."""
        if self.game and self.game.snapshots:
            self.game.snapshots.release()

    def add(self, packet: Packet, forward: bool) -> Packet:
        """Takes in any packet but a connectionless one."""
        is_from_client = self._set_direction(packet, forward)
        if packet.is_direction_open:
            return self.conversation.stamp(packet)
        header = header_of(packet)
        if header.is_cut or header.is_connless:
            if not header.is_cut:
                finding = "the connless flag is set on a connection's header"
                MALFORMED.add(packet, finding, "the receiver does not act on what follows", None, "connless")
            for message in packet.messages:
                message.ignored = True
            if self.game:
                self.game.drop(packet)
        elif packet.messages and packet.messages[0].kind == "control":
            self._add_control(packet, packet.messages[0], is_from_client)
        else:
            self._add_chunks(packet, is_from_client)
            if self.is_skimmed:
                packet.messages, packet.notes = [], []
        if self.icmp_error is not None:
            self.note_icmp_error(packet)
        return self.conversation.stamp(packet)

    def add_icmp_error(self, error: IcmpError, forward: bool) -> None:
        self.conversation.record_icmp_error(error, forward == self.client_is_forward)
        self.handshake.is_unreachable |= self.handshake.is_waiting and error.mtu is None
        if not (self._has_icmp_error or self.is_closed) and error.mtu is None:
            self.icmp_error, self._has_icmp_error = error, True

    def note_icmp_error(self, packet: Packet) -> None:
        """An ICMP error is no game packet, so its note goes on a packet to the same address."""
        error = self.icmp_error
        if error is not None and (packet.dst, packet.dport) == (error.dst, error.dport):
            meaning = icmp_meaning(error)
            UNREACHABLE.add(packet, icmp_clause(error), meaning[0].lower() + meaning[1:-1])
            self.icmp_error = None

    def add_connless(self, packet: Packet, forward: bool) -> Packet:
        if not self._set_direction(packet, forward):
            self.context.saw_server((packet.src, packet.sport), packet.dialect)
            for message in packet.messages:
                self.conversation.map = self.conversation.map or message.fields.get("map")
        if self._handshake is not None:
            self._handshake.token_answers = 0
        if self.icmp_error is not None:
            self.note_icmp_error(packet)
        return self.conversation.stamp(packet)

    def add_duplicate(self, packet: Packet, forward: bool, first_frame: int | None) -> Packet:
        """A frame that the capture holds twice changes no state. Its first copy has the notes."""
        self._set_direction(packet, forward)
        packet.notes = []
        finding = f"the capture holds this frame twice, first as frame {first_frame}"
        consequence = "it is no resend. A bridge, a mirror port or -i any shows a frame at each interface"
        DUPLICATE.add(packet, finding, consequence)
        for message in packet.messages:
            message.ignored, message.first_frame = True, first_frame
        return self.conversation.stamp(packet)

    def _set_direction(self, packet: Packet, forward: bool) -> bool:
        """Returns whether the packet is the client's."""
        if not self.first_frame:
            self.context.number(self.conversation)
            self.first_frame = packet.frame
        if self.bare is not None:  # pasted, so each packet has to tell
            senders = self._senders
            if way := self.bare.direction or (senders.direction_of(packet) if senders else direction(packet)):
                self.client_is_forward = (way == "to_server") == forward
            packet.is_direction_open = way is None and senders is not None
        packet.direction = "to_server" if forward == self.client_is_forward else "to_client"
        return forward == self.client_is_forward

    def _check_header(self, packet: Packet, is_from_client: bool) -> None:
        is_to_ddnet_server = is_from_client and self.game is not None and self.game.peers.has_ddnet_server
        receiver.check_header(packet, is_to_ddnet_server or self.dialect == DDNET)

    def _add_chunks(self, packet: Packet, is_from_client: bool) -> None:
        header = header_of(packet)
        if header.has_unused_bits or not packet.messages:
            self._check_header(packet, is_from_client)
        if packet.notes:
            find_overflow(packet)
        game = self.game
        if game is None or not game.packets:
            game = self._start_chunks(packet, is_from_client)
        game.packets += 1
        expected = self.handshake.to_server if is_from_client else self.handshake.to_client
        token = header.token
        if token != expected.value and not expected.accepts_other(packet, token):
            game.reject(packet, is_from_client)
            return
        packet.remarks = expected.remarks
        self._add_to_game(game, packet, is_from_client)
        # DDNet answers any old client's connect with chunks.
        if self.conversation.is_half_open and (is_from_client or packet.dialect != V064):
            self.conversation.is_half_open = False

    def _add_to_game(self, game: GameObservers, packet: Packet, is_from_client: bool) -> None:
        is_named = game.is_named
        if not self.is_skimmed:
            game.add(packet, is_from_client)
        now = packet.time
        if now is None or self.is_closed:
            return
        if game.is_named and not is_named and game.join is not None:
            addresses.find_same_player(self.context, self.conversation, packet, self.first_frame)
        if self._is_update_due(is_from_client, now):
            self._update_sender(packet, is_from_client, now)

    def _is_update_due(self, is_from_client: bool, now: float) -> bool:
        since = now - (self._client_updated if is_from_client else self._server_updated)
        return not 0 <= since < addresses.SECONDS_BETWEEN_UPDATES

    def _watch_for_answer(self, packet: Packet, now: float) -> None:
        if packet.frame == self.first_frame:
            self._unanswered = addresses.RecentPacket(0, packet)
        elif (first := self._unanswered) is not None:
            if first.way != packet.direction:
                self._unanswered = None
            elif now - first.time > addresses.STOPPED_SECONDS:
                self._unanswered = None
                addresses.find_old_address(self.context, self.conversation, first, packet)

    def _update_sender(self, packet: Packet, is_from_client: bool, now: float) -> None:
        self._watch_for_answer(packet, now)
        if is_from_client:
            self._client_updated = now
            self.conversation.withdraw("other-address")
        else:
            self._server_updated, self.server_frame = now, packet.frame
        addresses.update_sender(self.context, self.conversation, packet)

    def _add_control(self, packet: Packet, message: Message, is_from_client: bool) -> None:
        handshake = self.handshake
        is_accepted = handshake.accepts_token(packet, message)
        self._check_header(packet, is_from_client)
        if not is_accepted or (handshake.is_joining and is_misdirected(packet, message, self.parser.types)):
            if self.game and first_tagged(packet, DROPPED):
                self.game.reject(packet, is_from_client)
            elif self.game:
                self.game.watch_join(packet)
        elif message.name in ("connect", "token") and is_from_client:
            handshake.request(packet, message, self.context.servers.get((packet.dst, packet.dport), set()))
            addresses.add_request(self.context, self.conversation, packet)
            if message.name == "connect" and self.context.redirects:
                self.context.follow_redirect(self.conversation, packet.src, packet.dport)
            self._record_handshake()
        elif message.name in ("connect_accept", "token"):
            self._add_answer(packet, message)
        elif message.name == "close":
            self._close(packet, message, is_from_client)
        elif self.game or (handshake.is_accepted and is_from_client):
            game = self.game or self._start_game()
            if game.join and message.name == "accept":
                game.join.handshake_step, self.conversation.is_half_open = None, False
            self._add_to_game(game, packet, is_from_client)
        elif packet.time is not None:
            self._watch_for_answer(packet, packet.time)
        if packet.notes and not self.game:
            handshake.fault = handshake.fault or cause_in(packet)

    def _add_answer(self, packet: Packet, message: Message) -> None:
        if self.handshake.tries == 1:
            self.conversation.record_reply("to_server", self.handshake.last_try, packet.time)
        addresses.add_answer(self.context, self.conversation, packet, self.handshake.is_waiting)
        self.handshake.answer(packet, message)
        self.context.saw_server((packet.src, packet.sport), packet.dialect)
        if message.name == "connect_accept":
            self.is_settled = True
            if not self.context.settings.dialect:
                self.conversation.evidence = DIALECT_EVIDENCE[packet.dialect]
            # A server repeats this until it has taken a packet, or for as long as the client asks.
            if self.game is None and self.handshake.accepts > 2:
                self._start_game()
        self._record_handshake()
        if self.game:
            if self.game.join and self.game.join.handshake_step:
                self.game.join.handshake_step = self.handshake.next_step(self.dialect)
            self.game.watch_join(packet)

    def _record_handshake(self) -> None:
        conversation, handshake = self.conversation, self.handshake
        if handshake.is_joining:
            conversation.is_browsing = False
        if not self.is_closed and not self.game:
            conversation.ending = handshake.outcome
            if finding := handshake.finding():
                conversation.state("handshake", finding)
            else:
                conversation.withdraw("handshake")
            if handshake.is_joining:
                step = handshake.next_step(self.dialect) or FIRST_STEP
                conversation.missing_step = step.side, step.name
                conversation.is_half_open, conversation.entered = True, False
                if handshake.is_accepted:
                    conversation.owed = step.clause

    def _start_game(self) -> GameObservers:
        handshake = self.handshake
        game = GameObservers(self.context, self.conversation, self.dialect, self.parser.types, self.bare)
        if self.is_closed:
            game.close()
        elif handshake.is_joining or handshake.answer_time is not None:
            join = game.start_join(handshake.is_accepted, handshake.answer_time)
            join.handshake_step, join.cause = handshake.next_step(self.dialect), handshake.fault
            if self.bare is not None:  # a paste may leave out any step, so nobody owes one
                game.join = None
        self.game, self.conversation.has_keep_alives = game, True
        if not self.is_closed:
            self.conversation.ending = ""
            self.conversation.withdraw("handshake")
        return game

    def _start_chunks(self, packet: Packet, is_from_client: bool) -> GameObservers:
        server = (packet.dst, packet.dport) if is_from_client else (packet.src, packet.sport)
        self.context.saw_server(server, self.dialect)
        self.conversation.is_browsing = False
        self.is_skimmed = self.context.may_skim is not None and self.context.may_skim(packet)
        game = self.game or self._start_game()
        if self.handshake.is_waiting:
            self.handshake.assume_answered()
        return game

    def _close(self, packet: Packet, message: Message, is_from_client: bool) -> None:
        if self.is_closed:
            return
        reason = str(message.fields.get("reason", ""))
        if not is_from_client and reason.startswith("Wrong version"):
            refusal = "the server refuses the client's network version"
            VERSION_MISMATCH.add(packet, refusal, "", message, "reason")
        conversation, handshake = self.conversation, self.handshake
        is_by_choice = bool(reason) and not reason.startswith((_TIMEOUT, _UNACKNOWLEDGED))
        is_in_join = self.game is None and not is_from_client and handshake.is_waiting
        if is_from_client and self.game is None and (finding := handshake.finding(has_given_up=True)):
            conversation.state("handshake", finding)
        elif self.game or handshake.is_accepted or handshake.has_connected:
            is_in_join = (self.game or self._start_game()).add_close(packet, is_from_client, is_by_choice)
        elif is_in_join:
            conversation.withdraw("handshake")
            conversation.entered = False
        conversation.close = self._describe_close(packet, reason, is_from_client, is_in_join)
        if is_from_client:
            addresses.update_sender(self.context, conversation, packet)
        addresses.forget(self.context, conversation)
        self.is_closed, conversation.owed, conversation.is_browsing = True, "", False
        if self.game:
            self.game.close()

    def _describe_close(self, packet: Packet, reason: str, is_from_client: bool, is_in_join: bool) -> Close:
        side, game = SENDER[packet.direction], self.game
        when = ", before the player had entered the game" if is_in_join else ""
        why = f": {quoted(reason)}" if reason else "" if is_in_join else ", without a reason"
        text = f"The {side} closed the connection in frame {packet.frame}{when}{why}."
        cause: Cause | None = None
        at_fault: Party | None = None
        if reason.startswith(_TIMEOUT):
            cause = "silent"
        elif reason.startswith(_UNACKNOWLEDGED):
            cause = "chunk-stuck"
            text += game.ack_behind(of_client=not is_from_client) if game else ""
        elif not is_from_client:
            is_first_join = is_in_join and not (game and game.join and not game.join.is_first_map)
            cause = "refused" if is_first_join else "kicked"
            at_fault = "client" if is_first_join and reason.startswith(_CLIENTS_FAULTS) else None
            text += game.join.likely_cause() if is_first_join and game and game.join else ""
        return Close(side, packet.frame, packet.time, text, cause, at_fault)
