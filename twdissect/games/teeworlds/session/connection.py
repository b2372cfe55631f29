"""One connection, from its first request to its close.

It gives each packet its direction and checks its token. Control messages go to the handshake's tracker,
and chunks to a `GameTracker`, which is only made once the client has sent more than a request: a flood of
spoofed requests then costs little memory.
"""

from twdissect.capture.records import BarePayload, Datagram
from twdissect.common.text import quoted
from twdissect.engine.conversation import SENDER, Conversation
from twdissect.engine.flow import Context
from twdissect.games.teeworlds.layers.kinds import DDNET, V064
from twdissect.games.teeworlds.parse import checks
from twdissect.games.teeworlds.parse.detection import direction
from twdissect.games.teeworlds.parse.parser import GAME, Parsers
from twdissect.games.teeworlds.session.game import PACKETS_AS_PROOF, GameTracker
from twdissect.games.teeworlds.session.handshake import DIALECT_EVIDENCE, HandshakeTracker
from twdissect.games.teeworlds.session.join import FIRST_STEP, cause_in
from twdissect.games.teeworlds.session.receiver import is_misdirected
from twdissect.model.notes import note
from twdissect.model.records import NOTHING, Message, Packet

_UNACKNOWLEDGED = "Too weak connection"
_TIMEOUTS = ("Timeout", _UNACKNOWLEDGED)  # how the games word one


class TeeworldsConnection:
    __slots__ = (
        "bare", "client_is_forward", "context", "conversation", "dialect", "game", "handshake", "is_closed",
        "is_settled", "parser",
    )  # fmt: skip

    def __init__(
        self, context: Context, dialect: str, client_is_forward: bool, evidence: str, bare: BarePayload | None
    ) -> None:
        """`bare` is the first payload of a source that has no addresses."""
        self.context, self.bare = context, bare
        self.conversation = Conversation(GAME, dialect=dialect, evidence=evidence, is_browsing=True)
        self.dialect, self.parser = dialect, context.shared(Parsers)[dialect]
        self.client_is_forward = client_is_forward
        self.handshake = HandshakeTracker()
        self.game: GameTracker | None = None
        self.is_settled = False  # the dialect and the direction are known
        self.is_closed = False

    @property
    def chunk_packets(self) -> int:
        return self.game.packets if self.game else 0

    @property
    def is_proven(self) -> bool:
        return self.handshake.is_accepted or self.chunk_packets >= PACKETS_AS_PROOF

    def switch_dialect(self, dialect: str) -> None:
        if dialect != self.dialect:
            self.dialect = self.conversation.dialect = dialect
            self.parser = self.context.shared(Parsers)[dialect]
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
        self._set_direction(packet, forward)
        header = packet.header
        if "connless" in header["flags"] and "extra" not in header:
            checks.note_stray_connless_flag(packet)
            self._drop(packet)
        elif "control" in header["flags"] and packet.messages:
            self._add_control(packet, packet.messages[0])
        elif "extra" in header:  # cut short
            self._drop(packet)
        else:
            checks.check_header(packet, self._has_ddnet_receiver(packet))
            checks.name_overflow(packet)
            self._add_chunks(packet)
        return self.conversation.stamp(packet)

    def add_ordinary(self, datagram: Datagram, forward: bool) -> Packet | None:
        """Parses and takes in a packet of chunks that needs no note, as nearly all do. Else None."""
        conversation, game = self.conversation, self.game
        is_from_client = forward == self.client_is_forward
        if is_from_client:
            expected = self.handshake.to_server
            packet = self.parser.parse_ordinary(datagram, conversation, "to_server", expected.remarks)
        else:
            expected = self.handshake.to_client
            packet = self.parser.parse_ordinary(datagram, conversation, "to_client", expected.remarks)
        if packet is None:
            return None
        token = packet.header.get("token")
        if game is None or not game.packets or conversation.is_half_open or token != expected.value:
            packet.remarks = NOTHING
            return self.add(packet, forward)
        game.packets += 1
        game.add(packet, is_from_client)
        if packet.names is not conversation.names or packet.player is not conversation.player:
            conversation.stamp(packet)
        return packet

    def add_connless(self, packet: Packet, forward: bool) -> Packet:
        self._set_direction(packet, forward)
        if packet.direction == "to_client":
            self.context.saw_server((packet.src, packet.sport), packet.dialect)
        for message in packet.messages:
            self.conversation.map = self.conversation.map or message.fields.get("map")
        return self.conversation.stamp(packet)

    def add_duplicate(self, packet: Packet, forward: bool, first_frame: int | None) -> Packet:
        """A frame that the capture holds twice changes no state. Its first copy has the notes."""
        self._set_direction(packet, forward)
        finding = f"the capture holds this frame twice, first as frame {first_frame}"
        consequence = "it is no resend. A bridge, a mirror port or -i any shows a frame at each interface"
        packet.notes = [note("duplicate", finding, consequence)]
        for message in packet.messages:
            message.ignored, message.first_frame = True, first_frame
        return self.conversation.stamp(packet)

    def _add_chunks(self, packet: Packet) -> None:
        game = self.game
        if game is None or not game.packets:
            game = self._start_chunks(packet)
        game.packets += 1
        is_from_client = packet.direction == "to_server"
        expected = self.handshake.to_server if is_from_client else self.handshake.to_client
        token = packet.header.get("token")
        if token == expected.value or expected.accepts_other(packet, token):
            packet.remarks = expected.remarks
            game.add(packet, is_from_client)
            if is_from_client or packet.dialect != V064:  # DDNet answers any old client's connect with chunks
                self.conversation.is_half_open = False
        else:
            game.add_dropped(packet)

    def _has_ddnet_receiver(self, packet: Packet) -> bool:
        if self.dialect == DDNET or self.game is None:
            return self.dialect == DDNET
        return packet.direction == "to_server" and self.game.rules.has_ddnet_server

    def _drop(self, packet: Packet) -> None:
        for message in packet.messages:
            message.ignored = True
        if self.game:
            self.game.add_dropped(packet)

    def _add_control(self, packet: Packet, message: Message) -> None:
        is_from_client = packet.direction == "to_server"
        is_accepted = self.handshake.accepts_token(packet, message)
        checks.check_header(packet, self._has_ddnet_receiver(packet))
        if not is_accepted or (self.handshake.is_joining and is_misdirected(packet, message, self.parser)):
            if self.game:
                self.game.watch_join(packet)
        elif message.name in ("connect", "token") and is_from_client:
            servers = self.context.servers
            self.handshake.request(packet, message, servers.get((packet.dst, packet.dport), set()))
            self._record_handshake()
        elif message.name in ("connect_accept", "token"):
            self._add_answer(packet, message)
        elif message.name == "close":
            self._close(packet, message)
        elif self.game or (self.handshake.is_accepted and is_from_client):
            game = self.game or self._start_game()
            if game.join and message.name == "accept":
                game.join.handshake_step, self.conversation.is_half_open = "", False
            game.gap_finder.add(packet, is_from_client)
            game.add_carefully(packet)
        if packet.notes and not self.game:
            self.handshake.fault = self.handshake.fault or cause_in(packet)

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
                self.game.join.handshake_step = self.handshake.missing(self.dialect)
            self.game.watch_join(packet)

    def _record_handshake(self) -> None:
        conversation, handshake = self.conversation, self.handshake
        if handshake.is_joining:
            conversation.is_browsing = False
        if not self.is_closed and not self.game:
            conversation.ending = handshake.status
            if handshake.is_joining:
                conversation.is_half_open, conversation.entered = True, False
            if handshake.is_accepted:
                conversation.owed = handshake.missing(self.dialect) or FIRST_STEP

    def _start_game(self) -> GameTracker:
        handshake = self.handshake
        game = self.game = GameTracker(self.context, self.conversation, self.parser, self.bare)
        if self.is_closed:
            game.close()
        elif handshake.is_joining or handshake.answer_time is not None:
            join = game.start_join(handshake.is_accepted, handshake.answer_time)
            join.handshake_step, join.cause = handshake.missing(self.dialect), handshake.fault
        return game

    def _start_chunks(self, packet: Packet) -> GameTracker:
        is_request = packet.direction == "to_server"
        server = (packet.dst, packet.dport) if is_request else (packet.src, packet.sport)
        self.context.saw_server(server, self.dialect)
        self.conversation.is_browsing = False
        game = self.game or self._start_game()
        if self.handshake.is_waiting:
            self.handshake.assume_answered()
            self.conversation.ending = ""
        return game

    def _close(self, packet: Packet, message: Message) -> None:
        if self.is_closed:
            return
        reason = message.fields.get("reason", "")
        why = f": {quoted(reason)}" if reason else ""
        is_from_client = packet.direction == "to_server"
        if not is_from_client and reason.startswith("Wrong version"):
            finding = "the server refuses the client's network version"
            packet.notes.append(note("version-mismatch", finding, "", message, "reason"))
        if is_from_client and self.handshake.is_waiting:
            ending = f"{self.handshake.unanswered()}; then it gave up{why}."
        else:
            is_refusal = not is_from_client and bool(reason) and not reason.startswith(_TIMEOUTS)
            is_joining = self.handshake.is_accepted or self.handshake.has_connected
            game = self.game or (self._start_game() if is_joining else None)
            if game:
                game.gap_finder.add(packet, is_from_client)
            stuck = game.end_join(packet, quoted(reason) if is_refusal else "") if game else None
            ending = f"The {SENDER[packet.direction]} closed the connection"
            if stuck is None:
                ending += f"{why or ' without a reason'}."
            else:
                ending += f" before the player had entered the game{why}. {stuck}".rstrip()
            if game and reason.startswith(_UNACKNOWLEDGED):
                ending += game.unacknowledged(by_client=not is_from_client)
        self.is_closed, self.conversation.owed = True, ""
        self.conversation.ending, self.conversation.is_browsing = ending, False
        if self.game:
            self.game.close()

    def _set_direction(self, packet: Packet, forward: bool) -> None:
        self.context.number(self.conversation)
        if self.bare and (way := self.bare.direction or direction(packet)):
            self.client_is_forward = (way == "to_server") == forward  # pasted, so each packet has to tell
        packet.direction = "to_server" if forward == self.client_is_forward else "to_client"
