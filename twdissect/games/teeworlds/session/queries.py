"""Follows the requests to a server or a master between two endpoints, to note those without a whole answer.

A request is held back until its answer comes, and an answer in several packets until it has as many clients
as it announces. What is still open when the flow must let go gets its note, unless the capture ended too
soon to tell. The rules are those of `CClient::ProcessConnlessPacket` in client.cpp of 0.6.5 and 0.7.5, and of
`CClient::ProcessServerInfo` in DDNet 16.4.
"""

from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.engine.conversation import Conversation
from twdissect.engine.findings import Finding
from twdissect.engine.flow import Context
from twdissect.games.teeworlds.layers.kinds import V07
from twdissect.games.teeworlds.notes import INCOMPLETE_INFO, first_fault
from twdissect.games.teeworlds.session import addresses
from twdissect.games.teeworlds.session.handshake import TRIES_BEFORE_NO_REPLY, is_broadcast, may_be_broadcast
from twdissect.model.notes import NO_REPLY
from twdissect.model.records import Message, Packet

SECONDS_TO_ANSWER: Final = 1.0  # after which the games' browsers give a request up
SECONDS_BETWEEN_PARTS: Final = 0.01
FULL_PART: Final = 1200  # bytes; a shorter packet had room for another client, so it is the last
MAX_OPEN_ANSWERS: Final = 8
UNASKED: Final = -1  # the token of an info that a server sends to its players, without the list of them

_MASTER_REQUESTS: Final = ("request_list", "request_count", "heartbeat")
_REQUESTS: Final = frozenset({"request_info", "request_info_64", *_MASTER_REQUESTS})
_ANSWERS: Final = ("info", "info_64", "info_extended", "info_extended_more")


class OpenAnswer(Serializable):
    def __init__(self, first: Packet) -> None:
        self.first = self.last = first
        self.clients: dict[object, int] = {}  # how many each part has
        self.announced: int | None = None


class InfoQueries(Serializable):
    def __init__(self, context: Context, conversation: Conversation, is_bare: bool) -> None:
        self.context, self.conversation, self.is_bare = context, conversation, is_bare
        self.is_asked = self.is_flood = False
        self.has_wrong_token = False
        self.finished: tuple[bool, object] | None = None  # the last answer, whose parts may come twice
        self.request: Packet | None = None  # the first that is unanswered, while it is held back
        self.tries = 0
        self.answers: dict[tuple[bool, object], OpenAnswer] = {}  # by their form and token

    @property
    def held(self) -> int | None:
        request = self.request
        if not len(self.answers):
            return request.frame if request else None
        earliest = min([answer.first.frame for answer in self.answers.values()])
        return min(earliest, request.frame) if request else earliest

    def add(self, packet: Packet, message: Message, servers_token: str | None) -> None:
        """`servers_token` is the one that a 0.7 server gave this client."""
        if packet.direction == "to_server" and message.name in _REQUESTS:
            self.has_wrong_token = servers_token is not None and servers_token != packet.header.get("token")
            self.is_asked = True
            addresses.add_request(self.context, self.conversation, packet)
            self.is_flood = addresses.is_flood(self.context, packet)
            self._add_request(packet)
        elif packet.direction == "to_client":
            self.request, self.tries = None, 0
            self.conversation.withdraw("query")
            if message.name == "forward_error":
                finding = "the master server's check of the game's port got no answer"
                consequence = "it does not list the server until a firewall or NAT lets that port through"
                NO_REPLY.add(packet, finding, consequence, message)
                text = (
                    f"The master server says in frame {packet.frame} that it cannot reach the game "
                    "server's port."
                )
                self.conversation.state("query", Finding("unreachable", packet.time, text))
            elif message.name in _ANSWERS and self.conversation.is_browsing:
                addresses.add_answer(self.context, self.conversation, packet, self.is_asked)
            if message.name in _ANSWERS and not first_fault(packet):
                self._add_answer(packet, message)

    def release(self, is_end: bool) -> None:
        request, self.request, now = self.request, None, self.context.now
        if (
            request
            and (now or 0.0) - (request.time or 0.0) > SECONDS_TO_ANSWER
            and self._is_worth_a_note(request)
        ):
            self._note_no_reply(request, "the request for the server's info has no answer")
        while len(self.answers):
            answer = self.answers.popitem()[1]
            last = answer.last
            is_last_frame = is_end and (now or 0) - (last.time or 0) < SECONDS_BETWEEN_PARTS
            may_go_on = is_last_frame and last.length >= FULL_PART
            began_earlier = answer.announced is None and answer.first.frame == 1
            if not (may_go_on or began_earlier):
                _note_incomplete(answer)

    def _add_request(self, packet: Packet) -> None:
        if is_broadcast(packet.dst):
            return
        self.tries, self.finished = self.tries + 1, None
        if self.tries == TRIES_BEFORE_NO_REPLY:
            self.request = None
            self._note_no_reply(packet, f"{self.tries} requests for the server's info and no answer")
        elif self.tries < TRIES_BEFORE_NO_REPLY and self._is_worth_a_note(packet):
            self.request = self.request or packet

    def _note_no_reply(self, request: Packet, finding: str) -> None:
        message, causes = request.messages[0], "the server may be down, behind a firewall or on another port"
        if message.name in _MASTER_REQUESTS:
            finding = f"{message.name} gets no answer from the master server"
            causes = "it may be down or behind a firewall, or its name may resolve to an old address"
        elif request.dialect == V07:
            causes += ", or the token in the header is not one that it gave"
        else:
            causes += ", or speak 0.7, which answers only after a token request"
        NO_REPLY.add(request, finding, causes, message)
        if self.conversation.is_browsing and not may_be_broadcast(request.dst):
            text = f"The {message.name} in frame {request.frame} has no answer in the capture."
            self.conversation.state("query", Finding("no-answer", request.time, text))

    def _is_worth_a_note(self, request: Packet) -> bool:
        """One request alone is not if the server has spoken this version: the capture may lack the answer."""
        if request.dst is None or may_be_broadcast(request.dst):
            return False
        if (
            request.messages[0].name == "heartbeat"
            and (request.dst, (request.dport or 0) + 1) in self.context.servers
        ):
            return False  # a master checks the server's port from its own next port
        spoken = self.context.servers.get((request.dst, request.dport))
        if self.has_wrong_token or spoken is None:
            return True
        return not any((each == V07) == (request.dialect == V07) for each in spoken)

    def _add_answer(self, packet: Packet, message: Message) -> None:
        fields = message.fields
        token, announced = fields.get("token"), fields.get("num_clients")
        if token == UNASKED or "clients" not in fields or (self.is_bare and message.name != "info"):
            return
        key = message.name == "info_64", token
        if key == self.finished:
            return
        answer = self.answers.pop(key, None) if message.name != "info" else None
        answer = answer or OpenAnswer(packet)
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


def _note_incomplete(answer: OpenAnswer) -> None:
    message, count = answer.first.messages[0], sum(answer.clients.values())
    finding = f"the info announces {answer.announced} clients, and lists {count}"
    why = "the server left them out" if message.name == "info" else "a part was lost, or left out"
    consequence = f"{why}, as DDNet does when it is asked too often"
    if answer.announced is None:
        finding = "the info's first part, info_extended, is missing"
        consequence = "a browser has no name or map for the server, and does not list it"
    INCOMPLETE_INFO.add(answer.first, finding, consequence, message, "num_clients")
