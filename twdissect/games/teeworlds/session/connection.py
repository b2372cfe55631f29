"""One connection, from its first request to its close.

`add` gives a packet its direction, and checks its header and its token. Control messages then go to the
handshake's tracker, and chunks to the `GameObservers`. Those are only made once the client has sent more
than a request, so that a flood of spoofed requests costs little memory.
"""

from typing import Final

from twdissect.capture.records import BarePayload
from twdissect.common.compiled import Serializable
from twdissect.engine.conversation import Conversation
from twdissect.engine.flow import Context
from twdissect.games.teeworlds.layers.kinds import DDNET, V064
from twdissect.games.teeworlds.parse.detection import direction
from twdissect.games.teeworlds.parse.parser import GAME, Parsers
from twdissect.games.teeworlds.session import receiver
from twdissect.games.teeworlds.session.diagnosis import find_overflow
from twdissect.games.teeworlds.session.game import PACKETS_AS_PROOF, GameObservers
from twdissect.games.teeworlds.session.handshake import DIALECT_EVIDENCE, HandshakeTracker
from twdissect.games.teeworlds.session.join import FIRST_STEP, cause_in
from twdissect.games.teeworlds.session.senders import SenderEvidence
from twdissect.games.teeworlds.wording import endings
from twdissect.games.teeworlds.wording.join import owed_step
from twdissect.model.records import Message, Packet

_UNACKNOWLEDGED: Final = "Too weak connection"
_TIMEOUTS: Final = ("Timeout", _UNACKNOWLEDGED)  # how the games word one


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
        self.handshake = HandshakeTracker()
        self.game: GameObservers | None = None
        self.is_settled = False  # the dialect and the direction are known
        self.is_closed = False
        self._is_numbered = False
        self._senders = SenderEvidence() if bare is not None and not bare.is_last else None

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
        header = packet.header
        is_cut = "extra" in header
        if is_cut or "connless" in header["flags"]:
            if not is_cut:
                packet.record("stray-connless-flag")
            for message in packet.messages:
                message.ignored = True
            if self.game:
                self.game.drop(packet)
        elif packet.messages and packet.messages[0].kind == "control":
            self._add_control(packet, packet.messages[0], is_from_client)
        else:
            self._add_chunks(packet, is_from_client)
        return self.conversation.stamp(packet)

    def add_connless(self, packet: Packet, forward: bool) -> Packet:
        if not self._set_direction(packet, forward):
            self.context.saw_server((packet.src, packet.sport), packet.dialect)
        for message in packet.messages:
            self.conversation.map = self.conversation.map or message.fields.get("map")
        return self.conversation.stamp(packet)

    def add_duplicate(self, packet: Packet, forward: bool, first_frame: int | None) -> Packet:
        """A frame that the capture holds twice changes no state. Its first copy has the facts."""
        self._set_direction(packet, forward)
        packet.facts = ()
        packet.record("duplicate", first=first_frame)
        for message in packet.messages:
            message.ignored, message.first_frame = True, first_frame
        return self.conversation.stamp(packet)

    def _set_direction(self, packet: Packet, forward: bool) -> bool:
        """Returns whether the packet is the client's."""
        if not self._is_numbered:
            self.context.number(self.conversation)
            self._is_numbered = True
        if self.bare is not None:  # pasted, so each packet has to tell
            senders = self._senders
            if way := self.bare.direction or (senders.direction_of(packet) if senders else direction(packet)):
                self.client_is_forward = (way == "to_server") == forward
            packet.is_direction_open = way is None and senders is not None
        packet.direction = "to_server" if forward == self.client_is_forward else "to_client"
        for fact in packet.facts:
            fact.direction = packet.direction
        return forward == self.client_is_forward

    def _check_header(self, packet: Packet, is_from_client: bool) -> None:
        is_to_ddnet_server = is_from_client and self.game is not None and self.game.peers.has_ddnet_server
        receiver.check_header(packet, is_to_ddnet_server or self.dialect == DDNET)

    def _add_chunks(self, packet: Packet, is_from_client: bool) -> None:
        self._check_header(packet, is_from_client)
        if packet.facts:
            find_overflow(packet)
        game = self.game
        if game is None or not game.packets:
            game = self._start_chunks(packet, is_from_client)
        game.packets += 1
        expected = self.handshake.to_server if is_from_client else self.handshake.to_client
        token: str | None = packet.header.get("token")
        if token != expected.value and not expected.accepts_other(packet, token):
            game.drop(packet)
            return
        packet.remarks = expected.remarks
        game.add(packet, is_from_client)
        if is_from_client or packet.dialect != V064:  # DDNet answers any old client's connect with chunks
            self.conversation.is_half_open = False

    def _add_control(self, packet: Packet, message: Message, is_from_client: bool) -> None:
        handshake = self.handshake
        is_accepted = handshake.accepts_token(packet, message)
        self._check_header(packet, is_from_client)
        if not is_accepted or (
            handshake.is_joining and receiver.is_misdirected(packet, message, self.parser.types)
        ):
            if self.game:
                self.game.watch_join(packet)
        elif message.name in ("connect", "token") and is_from_client:
            handshake.request(packet, message, self.context.servers.get((packet.dst, packet.dport), set()))
            self._record_handshake()
        elif message.name in ("connect_accept", "token"):
            self._add_answer(packet, message)
        elif message.name == "close":
            self._close(packet, message, is_from_client)
        elif self.game or (handshake.is_accepted and is_from_client):
            game = self.game or self._start_game()
            if game.join and message.name == "accept":
                game.join.handshake_step, self.conversation.is_half_open = None, False
            game.add(packet, is_from_client)
        if packet.facts and not self.game:
            handshake.fault = handshake.fault or cause_in(packet)

    def _add_answer(self, packet: Packet, message: Message) -> None:
        if self.handshake.tries == 1:
            self.conversation.record_reply("to_server", self.handshake.last_try, packet.time)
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
                self.game.join.handshake_step = self.handshake.owed(self.dialect)
            self.game.watch_join(packet)

    def _record_handshake(self) -> None:
        conversation, handshake = self.conversation, self.handshake
        if handshake.is_joining:
            conversation.is_browsing = False
        if not self.is_closed and not self.game:
            conversation.ending = handshake.ending
            if handshake.is_joining:
                conversation.is_half_open, conversation.entered = True, False
            if handshake.is_accepted:
                conversation.owed = owed_step(handshake.owed(self.dialect) or FIRST_STEP)

    def _start_game(self) -> GameObservers:
        handshake = self.handshake
        game = GameObservers(self.context, self.conversation, self.dialect, self.parser.types, self.bare)
        if self.is_closed:
            game.close()
        elif handshake.is_joining or handshake.answer_time is not None:
            join = game.start_join(handshake.is_accepted, handshake.answer_time)
            join.handshake_step, join.cause = handshake.owed(self.dialect), handshake.fault
            if self.bare is not None:  # a paste may leave out any step, so nobody owes one
                game.join = None
        self.game, self.conversation.has_keep_alives = game, not self.is_closed
        return game

    def _start_chunks(self, packet: Packet, is_from_client: bool) -> GameObservers:
        server = (packet.dst, packet.dport) if is_from_client else (packet.src, packet.sport)
        self.context.saw_server(server, self.dialect)
        self.conversation.is_browsing = False
        game = self.game or self._start_game()
        if self.handshake.is_waiting:
            self.handshake.assume_answered()
            self.conversation.ending = ""
        return game

    def _close(self, packet: Packet, message: Message, is_from_client: bool) -> None:
        if self.is_closed:
            return
        reason = str(message.fields.get("reason", ""))
        if not is_from_client and reason.startswith("Wrong version"):
            packet.record("version-refused", message)
        if is_from_client and self.handshake.is_waiting:
            self.conversation.ending = self.handshake.unanswered(reason)
        else:
            self.conversation.ending = self._end_game(packet, reason, is_from_client)
        self.is_closed, self.conversation.owed, self.conversation.is_browsing = True, "", False
        self.conversation.has_keep_alives = False
        if self.game:
            self.game.close()

    def _end_game(self, close: Packet, reason: str, is_from_client: bool) -> str:
        """Returns the connection's ending."""
        if not (self.game or self.handshake.is_accepted or self.handshake.has_connected):
            return endings.closed(close.direction, reason)
        game = self.game or self._start_game()
        is_refusal = not is_from_client and bool(reason) and not reason.startswith(_TIMEOUTS)
        if join := game.add_close(close, is_from_client, is_refusal):
            ending = endings.closed_during_join(
                close.direction, reason, None if is_refusal else join.owed(), join.cause
            )
        else:
            ending = endings.closed(close.direction, reason)
        if reason.startswith(_UNACKNOWLEDGED):
            ending += game.ack_behind(of_client=not is_from_client)
        return ending
