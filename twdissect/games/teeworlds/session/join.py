"""Follows a client from the handshake into the game, and says at which step it is stuck.

The client makes four requests in a fixed order, and the server answers each. The server drops a request
that comes too early or twice, and until the last it drops what a player does in the game
(`CServer::ProcessClientPacket` in server.cpp and `CGameContext::OnMessage` in gamecontext.cpp of 0.6.5,
0.7.5 and DDNet 16.4). A new map sends the client back to `ready`.

A message is only called out of order while the capture has every vital chunk since the handshake. A join is
called stalled when packets go on for some seconds without a further step, or when it is given up. A capture
that merely ends has no such packet, and so raises no note.
"""

from twdissect.engine.conversation import SENDER
from twdissect.games.teeworlds.layers.kinds import V064
from twdissect.games.teeworlds.parse.damage import is_garbled
from twdissect.model.notes import note
from twdissect.model.records import Message, Packet

REQUESTS = ("info", "ready", "cl_start_info", "enter_game")
ANSWERS = ("map_change", "con_ready", "sv_ready_to_enter", "a first snapshot")
ALL_STEPS = len(REQUESTS)
FIRST_STEP = "the client owes info, which follows the handshake"
SNAPSHOT_MESSAGES = frozenset({"snap", "snap_single", "snap_empty"})
IN_GAME_MESSAGES = frozenset(
    """cl_say cl_set_team cl_set_spectator_mode cl_change_info cl_kill cl_emoticon cl_vote cl_call_vote
    cl_ready_change cl_skin_change cl_command""".split()  # noqa: SIM905
)

SECONDS_PER_STEP = 3.0
SECONDS_PER_STEP_UNDER_LOSS = 6.0
SECONDS_TO_LOAD_MAP = 6.0
SECONDS_TO_FETCH_MAP = 20.0  # a DDNet client may download it over HTTPS, unseen
LONGEST_SILENCE = 1.5  # a keep-alive is due after a second, so a longer one is a hole in the capture
INPUTS_WITHOUT_ACK, SNAPSHOTS_WATCHED, TICKS_KEPT_BY_SERVER = 3, 100, 500


class JoinTracker:
    def __init__(self, is_complete: bool) -> None:
        self.is_complete = is_complete  # the capture has every vital chunk since the handshake
        self.handshake_step = ""  # one that the capture lacks, while nothing shows that it was made
        self.has_ddnet_client = False
        self.entered = False
        self.is_stalled = False
        self.is_first_map = True
        self.cause = ""  # the first fault since the last step
        self._requested = self._answered = 0
        self._sent: dict[str, int] = {}  # this map's requests, and their sequence numbers
        self._answer_order = 0
        self._download: str | None = None  # the map download's last message
        self._waited = 0.0
        self._last_time: float | None = None
        self._server_heard: float | None = None
        self._server_ack = 0
        self._has_client_acked = self._is_clients_fault = False
        self._snapshots = self._inputs_without_ack = self._tick = 0

    @property
    def is_under_way(self) -> bool:
        return self._answered < ALL_STEPS

    @property
    def needs_packets(self) -> bool:
        """It also waits for the client to acknowledge a snapshot."""
        return self.is_under_way or self._snapshots < SNAPSHOTS_WATCHED

    def hear_server(self, time: float | None) -> None:
        self._server_heard = time or 0.0

    def add_from_client(self, packet: Packet, message: Message) -> None:
        name = message.name
        if name in REQUESTS:
            self._add_request(packet, message, REQUESTS.index(name))
        elif name == "request_map_data" and (self._requested or not self.is_complete):
            self._download, self._waited = name, 0.0
        elif name == "request_map_data":
            _note_early(packet, message, "info")
        elif name == "input":
            self._check_snapshot_ack(packet, message)
        elif name in IN_GAME_MESSAGES and self._is_exact() and self._sent and self._requested < ALL_STEPS:
            _note_early(packet, message, "enter_game")

    def add_from_server(self, packet: Packet, message: Message) -> None:
        name = message.name
        if packet.dialect == V064 and not packet.header.get("ack") and not self.entered:
            # Against spoofing, an old client is first sent through a join with a dummy map.
            self.is_complete = False
        elif name in SNAPSHOT_MESSAGES:
            self._answer(ALL_STEPS)
            self._snapshots, self._tick = self._snapshots + 1, message.fields.get("tick", 0)
        elif name == "map_data":
            self._download, self._waited = name, 0.0
        elif name == "con_ready" and self.is_complete and self._requested < 2:
            return  # DDNet answers even a ready that it has not taken
        elif name in ANSWERS and message.order > self._answer_order:  # else a late copy fills a gap
            self._answer_order = message.order
            if name == "map_change" and self._answered:
                self._requested, self._answered, self.is_first_map = 1, 0, False
                self._sent, self._download = {}, None
            self._answer(ANSWERS.index(name) + 1)

    def watch(self, packet: Packet, is_lossy: bool, lacks_frames: bool) -> None:
        """Takes every packet of the join, also those that its receiver drops, after their messages."""
        self._learn_cause(packet)
        now, ack = packet.time or 0.0, packet.header.get("ack", 0)
        if self._last_time is not None and 0 < now - self._last_time <= LONGEST_SILENCE:
            self._waited += now - self._last_time
        self._last_time = now
        if packet.direction == "to_client":
            self.hear_server(now)
            self._server_ack = ack
            self.handshake_step = self.handshake_step if _is_handshake(packet) else ""
        elif ack and not self.cause:
            self._has_client_acked, self.handshake_step = True, ""
        # In a capture of one direction, only an ack shows that the server answers.
        is_watched = self._server_heard is not None or not self._has_client_acked
        is_entry_refused = any(
            each.message and each.message.name == "enter_game"
            for each in packet.notes
            if each.severity != "info"
        )
        if lacks_frames and self.may_lack_steps(packet):
            self._waited = 0.0
        elif is_watched and self._waited > self._patience(is_lossy):
            self._stall(packet, f"the join has made no step for {self._waited:.1f} s")
        elif is_entry_refused and self._requested < ALL_STEPS:
            self._stall(packet, "the client takes itself to be in the game, and is not")

    def may_lack_steps(self, packet: Packet) -> bool:
        """Whether the acks leave room for a whole join, so that an incomplete capture may lack its steps."""
        is_from_server = packet.direction == "to_client"
        ack = packet.header.get("ack", 0)
        return not self.cause and max(self._server_ack, ack + (not is_from_server)) >= ALL_STEPS

    def give_up(self, close: Packet, refusal: str) -> bool:
        """Takes the close that ends the join. False if the capture may have missed the rest of it."""
        self._learn_cause(close)
        heard = self._server_heard
        is_server_heard = heard is not None and (close.time or 0.0) - heard <= LONGEST_SILENCE
        is_unanswered = not (self._has_client_acked or self._answered or close.header.get("ack"))
        if not (self.is_complete or self.is_stalled or self.cause or is_server_heard or is_unanswered):
            return False
        if refusal and not self.entered:
            step = REQUESTS[self._requested - 1] if self._requested else "connect"
            consequence = f"the server does not let the player in, and closes with {refusal}"
            close.notes.append(note("join-stalled", f"refused after {step}", consequence))
        elif not self.entered:
            self._stall(close, "the connection is closed during the join")
        return True

    def summary(self) -> str:
        """Where the join is stuck, and why, in whole sentences."""
        missing = self.missing()
        cause = f" The likely cause: {self.cause}." if self.cause else ""
        return f"{missing[0].upper()}{missing[1:]}.{cause}"

    def missing(self) -> str:
        """The step at which the join stands, and who owes it."""
        if self.handshake_step:
            return self.handshake_step
        if self._answered < self._requested:
            request = REQUESTS[self._answered]
            is_taken = request in self._sent and self._sent[request] <= self._server_ack
            if not is_taken and self.cause and self._is_clients_fault:
                return f"the client owes {request}, in a form that the server takes"
            if not is_taken and request in self._sent:
                request += ", which it has not acknowledged"
            return f"the server owes {ANSWERS[self._answered]}, in answer to {request}"
        if self._answered == 1 and self._download == "request_map_data":
            return "the server owes map_data, in answer to request_map_data"
        if self._answered == 1 and self._download:
            return "the client owes ready, or a request_map_data for the rest of the map"
        if not self._answered:
            return FIRST_STEP
        return f"the client owes {REQUESTS[self._answered]}, which follows {ANSWERS[self._answered - 1]}"

    def _learn_cause(self, packet: Packet) -> None:
        if packet.notes and not self.cause:
            self.cause, self._is_clients_fault = cause_in(packet), packet.direction == "to_server"

    def _is_exact(self) -> bool:
        """What was sent before a new map arrived is dropped too, and that is no fault."""
        return self.is_complete and self.is_first_map

    def _add_request(self, packet: Packet, message: Message, index: int) -> None:
        if message.name == "enter_game" and self.has_ddnet_client and self._requested == ALL_STEPS:
            return  # the stock client sends it twice for a dummy
        if self._is_exact() and message.name in self._sent and index < self._requested:
            finding = f"{message.name} comes a second time"
            packet.notes.append(note("ignored-by-peer", finding, "the server takes it once", message, "id"))
        elif self.is_complete and index > self._requested:
            self._sent.setdefault("", 0)  # a client that has begun to join
            _note_early(packet, message, REQUESTS[self._requested])
        elif index >= self._requested:
            self._sent[message.name] = message.sequence or 0
            self._requested = index + 1
            self._step(is_progress=index <= self._answered)

    def _answer(self, count: int) -> None:
        if count > self._answered:
            self._answered, self._requested = count, max(count, self._requested)
            self._step()

    def _step(self, is_progress: bool = True) -> None:
        """A request that runs ahead of the server's answers is no progress."""
        if is_progress:
            self._waited, self.is_stalled = 0.0, False
        if self._answered >= self._requested:
            self.cause = ""
        # The server logs the entry at `enter_game`, a moment before its first snapshot.
        is_let_in = self.is_complete and self._requested == ALL_STEPS and self._answered == ALL_STEPS - 1
        self.entered = self.entered or is_let_in or not self.is_under_way

    def _patience(self, is_lossy: bool) -> float:
        if self._requested == self._answered == 1 and not self.cause:
            return (
                SECONDS_TO_FETCH_MAP if self.has_ddnet_client and not self._download else SECONDS_TO_LOAD_MAP
            )
        return SECONDS_PER_STEP_UNDER_LOSS if is_lossy and not self.cause else SECONDS_PER_STEP

    def _stall(self, packet: Packet, consequence: str) -> None:
        if not self.is_stalled:
            self.is_stalled = True
            self.entered = self.entered and not self.is_first_map
            if self.cause:
                consequence += f". The likely cause: {self.cause}"
            packet.notes.append(note("join-stalled", self.missing(), consequence))

    def _check_snapshot_ack(self, packet: Packet, message: Message) -> None:
        tick = message.fields.get("ack_snapshot")
        if not isinstance(tick, int) or not self.needs_packets:
            return
        if self._server_heard is None:  # a capture of one direction
            if tick > 0 and self._requested == ALL_STEPS:
                self._answer(ALL_STEPS)
                self._snapshots = SNAPSHOTS_WATCHED
        elif self._snapshots and tick > 0 and abs(tick - self._tick) < TICKS_KEPT_BY_SERVER:
            self._snapshots = SNAPSHOTS_WATCHED
        elif self._snapshots > 1:
            self._inputs_without_ack += 1
            if self._inputs_without_ack == INPUTS_WITHOUT_ACK:
                self._snapshots = SNAPSHOTS_WATCHED
                finding = f"the client acknowledges no snapshot: ack_snapshot is {tick}, at tick {self._tick}"
                consequence = "the server has no such base, and sends only whole snapshots, five a second"
                packet.notes.append(note("ignored-by-peer", finding, consequence, message, "ack_snapshot"))


def cause_in(packet: Packet) -> str:
    """The packet's first fault, worded as the cause of what follows. Empty if it has none."""
    fault = next((each for each in packet.notes if each.severity != "info" and each.code != "no-reply"), None)
    if fault is None:
        return ""
    finding = (
        f"the {SENDER[packet.direction]} sent a malformed packet" if is_garbled(packet) else fault.finding
    )
    return f"in frame {packet.frame}, {finding}"


def _is_handshake(packet: Packet) -> bool:
    return any(message.name in ("token", "connect_accept") for message in packet.messages)


def _note_early(packet: Packet, message: Message, needed: str) -> None:
    finding = f"{message.name} comes before the server has taken {needed}"
    consequence = f"the server drops it, for a join goes {', '.join(REQUESTS)}"
    packet.notes.append(note("ignored-by-peer", finding, consequence, message, "id"))
