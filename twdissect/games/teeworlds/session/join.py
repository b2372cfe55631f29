"""Follows a client from the handshake into the game, and knows at which step it is stuck.

The client makes the requests of `STEPS` in their order, and the server answers each. The server drops a
request that comes too early or twice, and until the last it drops what a player does in the game
(`CServer::ProcessClientPacket` in server.cpp and `CGameContext::OnMessage` in gamecontext.cpp of 0.6.5,
0.7.5 and DDNet 16.4). A new map sends the client back to `ready`, and is a join again.

A message is only called out of order while the capture has every vital chunk since the handshake. A join is
called stalled when packets go on for some seconds without a further step, or when it is given up. A capture
that merely ends has no such packet, and so raises no note.
"""

from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.common.text import quoted
from twdissect.engine.conversation import SENDER
from twdissect.engine.findings import Finding, Party, Side
from twdissect.games.teeworlds.layers.kinds import V064
from twdissect.games.teeworlds.notes import IGNORED_BY_PEER, JOIN_STALLED, Fault, first_fault, is_fault
from twdissect.games.teeworlds.parse.detection import is_garbled
from twdissect.games.teeworlds.parse.headers import header_of
from twdissect.games.teeworlds.session.handshake import Step, owed
from twdissect.games.teeworlds.session.map_download import NO_SUCH_CHUNK, MapDownload
from twdissect.games.teeworlds.session.receiver import Peers
from twdissect.games.teeworlds.session.sequence import distance
from twdissect.games.teeworlds.session.ticks import ABSENT
from twdissect.model.notes import MALFORMED
from twdissect.model.records import Message, Packet

# A join's state is the last step that the client has requested, and the last that the server has answered.
HANDSHAKE: Final = 0
MAP: Final = 1
READY: Final = 2
START_INFO: Final = 3
IN_GAME: Final = 4

# Each step's request, and its answer.
STEPS: Final = {
    HANDSHAKE: ("connect", "the handshake"),
    MAP: ("info", "map_change"),
    READY: ("ready", "con_ready"),
    START_INFO: ("cl_start_info", "sv_ready_to_enter"),
    IN_GAME: ("enter_game", "a first snapshot"),
}
REQUESTS: Final = {request: step for step, (request, _) in STEPS.items() if step != HANDSHAKE}
ANSWERS: Final = {answer: step for step, (_, answer) in STEPS.items() if HANDSHAKE < step < IN_GAME}
FIRST_STEP: Final = owed("client", "info", ", which follows the handshake")

IN_GAME_MESSAGES: Final = frozenset(
    """cl_say cl_set_team cl_set_spectator_mode cl_change_info cl_kill cl_emoticon cl_vote cl_call_vote
    cl_ready_change cl_skin_change cl_command""".split()  # noqa: SIM905
)

SECONDS_PER_STEP: Final = 3.0
SECONDS_PER_STEP_UNDER_LOSS: Final = 6.0
SECONDS_TO_LOAD_MAP: Final = 6.0
SECONDS_TO_FETCH_MAP: Final = 20.0  # a DDNet client may download it over HTTPS, unseen
LONGEST_SILENCE: Final = 1.5  # a keep-alive is due after a second, so a longer one is a hole in the capture
KEEP_ALIVES_AS_PROOF: Final = 2  # a side that has a chunk to resend sends none
DOWNLOADS_OF_A_LOOP: Final = 3
INPUTS_WITHOUT_ACK: Final = 3
SNAPSHOTS_WATCHED: Final = 100  # for the client's first ack of one
TICKS_KEPT_BY_SERVER: Final = 500

_EARLY: Final = "early"  # tags the note on a request that comes too early


class JoinTracker(Serializable):
    def __init__(self, peers: Peers, server_heard: float | None) -> None:
        self.peers = peers
        self.handshake_step: Step | None = None  # one that the capture lacks, while nothing shows it was made
        self.entered = self.is_stalled = False
        self.is_first_map, self.is_redirected = True, False
        self.cause: Fault | None = None  # the first fault since the last step
        self._requested = self._answered = HANDSHAKE
        self._sent: dict[int, int] = {}  # the sequence numbers of this map's requests, by their step
        self._has_begun = False  # the client has made a request for this map, if only an early one
        self._answer_order = 0
        self._download = MapDownload()
        self._step_frame, self._step_time = 0, 0.0  # of the last progress
        self._stall_time: float | None = None
        self._client_keep_alives = self._server_keep_alives = 0  # since then, and since the last resend
        self._is_orderly = True  # for this map, the client has kept every rule and waited for each answer
        self._waited = 0.0
        self._last_time: float | None = None
        self._server_heard = server_heard
        self._server_ack = 0
        self._has_client_acked = self._is_clients_fault = False
        self._snapshots = self._inputs_without_ack = self._tick = 0

    @property
    def is_under_way(self) -> bool:
        return self._answered < IN_GAME

    def add_from_client(self, packet: Packet, message: Message) -> None:
        name = message.name
        if name in REQUESTS:
            self._add_request(packet, message, REQUESTS[name])
        elif name == "request_map_data" and (self._requested >= MAP or not self.peers.is_complete):
            if self._download.accepts_request(packet, message):
                self._go_on_with_map(packet)
        elif name == "request_map_data":
            _note_early(packet, message, MAP)
        elif (
            name in IN_GAME_MESSAGES
            and self.peers.is_complete
            and self._has_begun
            and self._requested < IN_GAME
        ):
            _note_early(packet, message, IN_GAME)

    def add_from_server(self, packet: Packet, message: Message) -> None:
        name = message.name
        if self._is_dummy_join(packet):
            return
        if name == "map_data":
            self._add_map_data(packet, message)
        elif (
            name == "con_ready" and self.peers.is_complete and (self._requested < READY or not self._answered)
        ):
            return  # DDNet answers even a ready that it has not taken
        elif name in ANSWERS and message.order > self._answer_order:  # else a late copy fills a gap
            self._answer_order = message.order
            if name == "map_change" and self._answered >= MAP:
                self._requested, self._answered, self.is_first_map = MAP, HANDSHAKE, False
                self._sent, self._has_begun, self._is_orderly = {}, False, True
            if name == "map_change":
                self._download = MapDownload(message.fields.get("size"))
            self._answer(packet, ANSWERS[name])

    def add_snapshot(self, packet: Packet, tick: int) -> None:
        if not self._is_dummy_join(packet):
            self._answer(packet, IN_GAME)
            self._snapshots, self._tick = self._snapshots + 1, tick

    def add_input(self, packet: Packet, message: Message, tick: int) -> None:
        if tick == ABSENT or (not self.is_under_way and self._snapshots >= SNAPSHOTS_WATCHED):
            return
        if self._server_heard is None:  # a capture of one direction
            if tick > 0 and self._requested == IN_GAME:
                self._answer(packet, IN_GAME)
                self._snapshots = SNAPSHOTS_WATCHED
        elif self._snapshots and tick > 0 and abs(tick - self._tick) < TICKS_KEPT_BY_SERVER:
            self._snapshots = SNAPSHOTS_WATCHED
        elif self._snapshots > 1:
            self._inputs_without_ack += 1
            if self._inputs_without_ack == INPUTS_WITHOUT_ACK:
                self._snapshots = SNAPSHOTS_WATCHED
                finding = f"the client acknowledges no snapshot: ack_snapshot is {tick}, at tick {self._tick}"
                consequence = "the server has no such base, and sends only whole snapshots, five a second"
                IGNORED_BY_PEER.add(packet, finding, consequence, message, "ack_snapshot")

    def watch(self, packet: Packet) -> None:
        """Takes every packet of the join, also those that its receiver drops, after their messages."""
        self._learn_cause(packet)
        now, ack = packet.time or 0.0, header_of(packet).ack
        if self._last_time is not None and 0 < now - self._last_time <= LONGEST_SILENCE:
            self._waited += now - self._last_time
        self._last_time = now
        if not self._step_frame:
            self._step_frame, self._step_time = packet.frame, now
        self._count_keep_alives(packet)
        if (
            packet.direction == "to_server"
            and not self.is_first_map
            and distance(ack, self._answer_order) >= 0
        ):
            self._has_begun = True  # what it sends from now on, it sends knowing of the new map
        if packet.direction == "to_client":
            self._server_heard, self._server_ack = now, ack
            if not any(each.name in ("token", "connect_accept") for each in packet.messages):
                self.handshake_step = None
        elif ack and not self.cause:
            self._has_client_acked, self.handshake_step = True, None
        # In a capture of one direction, only an ack shows that the server answers.
        is_watched = self._server_heard is not None or not self._has_client_acked
        is_entry_dropped = any(
            it.message and it.message.name == "enter_game" and is_fault(it) for it in packet.notes
        )
        if self.is_redirected or self.may_lack_steps(packet):
            self._waited = 0.0
        elif is_watched and self._waited > self._patience():
            self._stall(packet, f"the join has made no step for {self._waited:.1f} s")
        elif is_entry_dropped and self._requested < IN_GAME:
            self._stall(packet, "the client takes itself to be in the game, and is not")

    def may_lack_steps(self, packet: Packet) -> bool:
        """Whether the capture lacks frames, and the acks leave room for a whole join in those."""
        chunks = header_of(packet).ack + (packet.direction == "to_server")
        has_room = max(self._server_ack, chunks) >= len(REQUESTS)
        return has_room and not self.cause and self.peers.conversation.lacks_frames

    def give_up(self, close: Packet, is_refusal: bool) -> bool:
        """Takes the close that ends the join. False if the capture may have missed the rest of it."""
        if self.may_lack_steps(close):
            return False
        self._learn_cause(close)
        heard = self._server_heard
        is_server_heard = heard is not None and (close.time or 0.0) - heard <= LONGEST_SILENCE
        is_unanswered = not (self._has_client_acked or self._answered or header_of(close).ack)
        if not (self.peers.is_complete or self.is_stalled or self.cause or is_server_heard or is_unanswered):
            return False
        if is_refusal and not self.entered:
            reason = quoted(close.messages[0].fields["reason"])
            consequence = f"the server does not let the player in, and closes with {reason}"
            JOIN_STALLED.add(close, f"refused after {STEPS[self._requested][0]}", consequence)
        elif not self.entered and not self.is_redirected:
            self._stall(close, "the connection is closed during the join")
        return True

    def next_step(self) -> Step:
        """Of a join that is under way."""
        if self.handshake_step is not None:
            return self.handshake_step
        step = self._answered + 1
        request, answer = STEPS[step]
        if self._requested >= step:
            is_taken = step in self._sent and self._sent[step] <= self._server_ack
            cause = self.cause if self._is_clients_fault else None
            if cause and cause.is_proof and (not is_taken or cause.name == request):
                return _owed_anew(request)
            unacknowledged = ", which it has not acknowledged" if step in self._sent and not is_taken else ""
            return owed("server", answer, f", in answer to {request}{unacknowledged}")
        download = self._download
        if self._answered == MAP and download.is_complete:
            return owed("client", request, ", for it has the whole map")
        if self._answered == MAP and self.cause and self.cause.tag == NO_SUCH_CHUNK:
            return _owed_anew("request_map_data")
        if self._answered == MAP and download.last_message == "request_map_data":
            return owed("server", "map_data", ", in answer to request_map_data")
        if self._answered == MAP and download.last_message:
            return owed("client", request, ", or a request_map_data for the rest of the map")
        return owed("client", request, f", which follows {STEPS[self._answered][1]}")

    def finding(self, frame: int) -> Finding:
        """Of a join that has stalled. Without a culprit it is only a symptom, and begins when it showed."""
        if (count := self._download.completions) >= DOWNLOADS_OF_A_LOOP and self._answered == MAP:
            text = f"The client downloaded the whole map {count} times until frame {frame}"
            return Finding("join-stalled", self._step_time, f"{text}, and never sent ready.", "client")
        step = self.next_step()
        at_fault = self._culprit(step.side)
        join = "The join" if self.is_first_map else "The change of map"
        text = f"{join} stalled after frame {self._step_frame}: {step.clause}.{self.likely_cause()}"
        return Finding("join-stalled", self._step_time if at_fault else self._stall_time, text, at_fault)

    def likely_cause(self) -> str:
        return f" The likely cause: {self.cause.clause}." if self.cause else ""

    def _culprit(self, debtor: Side) -> Party | None:
        """The side that owes the step, if the path cannot have lost that step."""
        cause = self.cause
        if cause and SENDER[cause.direction] == debtor and cause.is_proof:
            return debtor
        is_idle = min(self._client_keep_alives, self._server_keep_alives) >= KEEP_ALIVES_AS_PROOF
        return debtor if is_idle and (debtor == "client" or self._is_orderly) else None

    def _count_keep_alives(self, packet: Packet) -> None:
        for message in packet.messages:
            if message.resend:
                self._client_keep_alives = self._server_keep_alives = 0
            elif message.name == "keep_alive" and packet.direction == "to_server":
                self._client_keep_alives += 1
            elif message.name == "keep_alive":
                self._server_keep_alives += 1

    def _add_map_data(self, packet: Packet, message: Message) -> None:
        before = self._download.completions
        self._download.add_data(message)
        self._go_on_with_map(packet)
        if before < self._download.completions == DOWNLOADS_OF_A_LOOP and self._requested == MAP:
            self.is_stalled, self.entered = True, False
            finding = f"the client has downloaded the whole map {DOWNLOADS_OF_A_LOOP} times"
            JOIN_STALLED.add(packet, finding, "it owes ready after the first time", message)

    def _go_on_with_map(self, packet: Packet) -> None:
        self._waited = 0.0
        if self._download.completions < DOWNLOADS_OF_A_LOOP:
            self._progress(packet)

    def _progress(self, packet: Packet) -> None:
        self._waited, self.is_stalled = 0.0, False
        self._step_frame, self._step_time = packet.frame, packet.time or 0.0
        self._client_keep_alives = self._server_keep_alives = 0

    def _learn_cause(self, packet: Packet) -> None:
        if packet.notes and (self.cause is None or self.cause.is_unknown):
            cause, request = cause_in(packet), self.peers.dropped_request
            if request is not None and first_fault(packet) is request.note:
                cause = request.fault  # which lies in an earlier packet than its note
            if cause is None or (cause.tag == _EARLY and cause.name in IN_GAME_MESSAGES):
                return  # such a message only follows from the missing step
            if self.cause and not cause.is_proof:
                return
            self.cause = cause
            self._is_clients_fault = cause.direction == "to_server"
            self._is_orderly = self._is_orderly and not self._is_clients_fault

    def _is_exact(self) -> bool:
        """What was sent before a new map arrived is dropped too, and that is no fault."""
        return self.peers.is_complete and self.is_first_map

    def _add_request(self, packet: Packet, message: Message, step: int) -> None:
        if step == self._requested == IN_GAME and self.peers.has_ddnet_client:
            return  # the stock client sends it twice for a dummy
        if self._is_exact() and step in self._sent and step <= self._requested:
            finding = f"{message.name} comes a second time"
            IGNORED_BY_PEER.add(packet, finding, "the server takes it once", message, "id")
        elif self.peers.is_complete and step > self._requested + 1:
            self._has_begun = True
            _note_early(packet, message, self._requested + 1)
        elif step > self._requested:
            self._sent[step], self._requested, self._has_begun = message.sequence or 0, step, True
            self._step(packet, is_progress=step <= self._answered + 1)

    def _answer(self, packet: Packet, step: int) -> None:
        if step > self._answered:
            self._answered, self._requested = step, max(step, self._requested)
            self._step(packet, is_progress=True)

    def _step(self, packet: Packet, is_progress: bool) -> None:
        """A request that runs ahead of the server's answers is no progress."""
        if is_progress:
            self._progress(packet)
        else:
            self._is_orderly = False
        if self._answered >= self._requested:
            self.cause = None
        # The server logs the entry at `enter_game`, a moment before its first snapshot.
        is_let_in = self.peers.is_complete and self._requested == IN_GAME and self._answered == START_INFO
        self.entered = self.entered or is_let_in or not self.is_under_way

    def _patience(self) -> float:
        if self.cause:
            return SECONDS_PER_STEP
        if self._requested == self._answered == MAP:
            may_fetch = self.peers.has_ddnet_client and not self._download.last_message
            return SECONDS_TO_FETCH_MAP if may_fetch else SECONDS_TO_LOAD_MAP
        return SECONDS_PER_STEP_UNDER_LOSS if self.peers.conversation.resends else SECONDS_PER_STEP

    def _stall(self, packet: Packet, consequence: str) -> None:
        if not self.is_stalled:
            self.is_stalled, self._stall_time = True, packet.time
            # A client that never learned of the new map was in the game to its end.
            self.entered = self.entered and not (self.is_first_map or self._has_begun)
            cause = f". The likely cause: {self.cause.clause}" if self.cause else ""
            JOIN_STALLED.add(packet, self.next_step().clause, consequence + cause)

    def _is_dummy_join(self, packet: Packet) -> bool:
        """Against spoofing, a server first sends an old client through a join with a dummy map."""
        if self.entered or packet.dialect != V064 or header_of(packet).ack:
            return False
        self.peers.is_complete = False
        return True


def cause_in(packet: Packet) -> Fault | None:
    """The packet's first fault. If its chunks are out of step, the details of that mean nothing."""
    if is_garbled(packet):
        return Fault(packet, MALFORMED.note(f"the {SENDER[packet.direction]} sent a malformed packet"))
    note = first_fault(packet)
    return None if note is None else Fault(packet, note)


def _owed_anew(request: str) -> Step:
    return Step("client", f"a valid {request}", f"the client owes {request}, in a form that the server takes")


def _note_early(packet: Packet, message: Message, needed: int) -> None:
    finding = f"{message.name} comes before the server has taken {STEPS[needed][0]}"
    consequence = "the server drops it, for a join goes info, ready, cl_start_info, enter_game"
    IGNORED_BY_PEER.add(packet, finding, consequence, message, "id").tag = _EARLY
