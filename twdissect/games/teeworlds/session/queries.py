"""Follows the requests for a server's info between two endpoints, to note those without a whole answer.

A request is held back until its answer comes, and an answer in several packets until it has as many clients
as it announces. What is still open when the flow must let go gets its note, unless the capture ended too
soon to tell. The rules are those of `CClient::ProcessConnlessPacket` in client.cpp of 0.6.5 and 0.7.5, and of
`CClient::ProcessServerInfo` in DDNet 16.4.
"""

from msgspec import Struct

from twdissect.engine.flow import Context
from twdissect.games.teeworlds.layers.kinds import V07
from twdissect.games.teeworlds.session.handshake import TRIES_BEFORE_NO_REPLY, is_broadcast
from twdissect.model.notes import note
from twdissect.model.records import Message, Packet

SECONDS_TO_ANSWER = 1.0  # after which the games' browsers give a request up
SECONDS_BETWEEN_PARTS = 0.01
FULL_PART = 1200  # bytes; a shorter packet had room for another client, so it is the last
MAX_OPEN_ANSWERS = 8
UNASKED = -1  # the token of an info that a server sends to its players, without the list of them

_REQUESTS = ("request_info", "request_info_64")
_ANSWERS = ("info", "info_64", "info_extended", "info_extended_more")


class OpenAnswer(Struct):
    first: Packet
    last: Packet
    clients: dict[int, int]  # how many each part has
    announced: int | None = None


class InfoQueries:
    __slots__ = ("answers", "context", "finished", "has_wrong_token", "is_bare", "request", "tries")

    def __init__(self, context: Context, is_bare: bool) -> None:
        self.context, self.is_bare = context, is_bare
        self.has_wrong_token = False
        self.finished: tuple[bool, object] | None = None  # the last answer, whose parts may come twice
        self.request: Packet | None = None  # the first that is unanswered, while it is held back
        self.tries = 0
        self.answers: dict[tuple[bool, object], OpenAnswer] = {}  # by their form and token

    @property
    def held(self) -> int | None:
        frames = [answer.first.frame for answer in self.answers.values()]
        return min([*frames, self.request.frame] if self.request else frames, default=None)

    def add(self, packet: Packet, message: Message, servers_token: str | None) -> None:
        """`servers_token` is the one that a 0.7 server gave this client."""
        if message.name in _REQUESTS and packet.direction == "to_server":
            self.has_wrong_token = servers_token not in (None, packet.header.get("token"))
            self._add_request(packet)
        elif packet.direction == "to_client":
            self.request, self.tries = None, 0
            if message.name in _ANSWERS and not any(each.severity != "info" for each in packet.notes):
                self._add_answer(packet, message)

    def release(self, is_end: bool) -> None:
        request, self.request, now = self.request, None, self.context.now
        is_overdue = request and (now or 0) - (request.time or 0) > SECONDS_TO_ANSWER
        if request and is_overdue and self._is_worth_a_note(request):
            _note_no_reply(request, "the request for the server's info has no answer")
        for answer in self.answers.values():
            last = answer.last
            is_last_frame = is_end and (now or 0) - (last.time or 0) < SECONDS_BETWEEN_PARTS
            may_go_on = is_last_frame and last.length >= FULL_PART
            began_earlier = answer.announced is None and answer.first.frame == 1
            if not (may_go_on or began_earlier):
                _note_incomplete(answer)
        self.answers.clear()

    def _add_request(self, packet: Packet) -> None:
        if is_broadcast(packet.dst):
            return
        self.tries, self.finished = self.tries + 1, None
        if self.tries == TRIES_BEFORE_NO_REPLY:
            self.request = None
            _note_no_reply(packet, f"{self.tries} requests for the server's info and no answer")
        elif self.tries < TRIES_BEFORE_NO_REPLY and self._is_worth_a_note(packet):
            self.request = self.request or packet

    def _is_worth_a_note(self, request: Packet) -> bool:
        """One request alone is not if the server has spoken this version: the capture may lack the answer."""
        if request.dst is None or request.dst.endswith(".255"):  # pasted, or perhaps a subnet's broadcast
            return False
        spoken = self.context.servers.get((request.dst, request.dport), ())
        return self.has_wrong_token or not any((each == V07) == (request.dialect == V07) for each in spoken)

    def _add_answer(self, packet: Packet, message: Message) -> None:
        fields = message.fields
        token, announced = fields.get("token"), fields.get("num_clients")
        if token == UNASKED or "clients" not in fields or (self.is_bare and message.name != "info"):
            return
        key = message.name == "info_64", token
        if key == self.finished:
            return
        answer = self.answers.pop(key, None) if message.name != "info" else None
        answer = answer or OpenAnswer(packet, packet, {})
        answer.last = packet
        answer.clients[fields.get("packet_no", fields.get("offset", 0))] = len(fields["clients"])
        if isinstance(announced, int):
            answer.announced = announced
        if answer.announced is not None and sum(answer.clients.values()) >= answer.announced:
            self.finished = key
            return
        if message.name == "info":
            _note_incomplete(answer)
        elif len(self.answers) < MAX_OPEN_ANSWERS:
            self.answers[key] = answer


def _note_no_reply(packet: Packet, finding: str) -> None:
    causes = "the server may be down, behind a firewall or on another port"
    if packet.dialect == V07:
        causes += ", or the token in the header is not one that it gave"
    else:
        causes += ", or speak 0.7, which answers only after a token request"
    packet.notes.append(note("no-reply", finding, causes, packet.messages[0]))


def _note_incomplete(answer: OpenAnswer) -> None:
    message, count = answer.first.messages[0], sum(answer.clients.values())
    if answer.announced is None:
        finding = "the info's first part, info_extended, is missing"
        consequence = "a browser has no name or map for the server, and does not list it"
    else:
        finding = f"the info announces {answer.announced} clients, and lists {count}"
        causes = "the server left them out" if message.name == "info" else "a part was lost, or left out"
        consequence = f"{causes}, as DDNet does when it is asked too often"
    answer.first.notes.append(note("incomplete-info", finding, consequence, message, "num_clients"))
