"""Links connections that their addresses keep apart: by an answer from elsewhere, a new port, or a rejoin.

A server derives a token from the client's address without its port, so the clients behind one NAT share it.
A token alone therefore links nothing: the earlier connection's sender must also have stopped.
"""

from itertools import islice
from math import inf
from typing import Final

from mypy_extensions import mypyc_attr

from twdissect.common.bounded import put_latest
from twdissect.common.compiled import Serializable
from twdissect.common.text import endpoint
from twdissect.engine.conversation import SENDER, Conversation
from twdissect.engine.findings import PEER, Finding
from twdissect.engine.flow import Context, Endpoint
from twdissect.games.teeworlds.notes import OTHER_ADDRESS
from twdissect.games.teeworlds.parse.headers import header_of
from twdissect.games.teeworlds.session.handshake import may_be_broadcast
from twdissect.model.records import Direction, Packet
from twdissect.model.settings import Settings

MOST_KEPT: Final = 2048  # senders, and likewise requests
SECONDS_BETWEEN_UPDATES: Final = 0.25
STOPPED_SECONDS: Final = 1.5  # a sender that lives has sent again by then
LONGEST_PAUSE: Final = 20.0  # between a sender's last packet from its old address and the first from its new
SECONDS_TO_ANSWER: Final = 2.0
FLOOD_SECONDS: Final = 1.0  # in a flood, more than `MOST_KEPT` clients ask in vain within this time


@mypyc_attr(acyclic=True)
class RecentPacket(Serializable):
    def __init__(self, number: int, packet: Packet) -> None:
        self.number, self.frame, self.time = number, packet.frame, packet.time or 0.0
        self.way: Direction = packet.direction
        self.token: str | None = header_of(packet).token
        source, destination = (packet.src, packet.sport), (packet.dst, packet.dport)
        self.client: Endpoint = source if self.way == "to_server" else destination
        self.server: Endpoint = destination if self.way == "to_server" else source
        self.is_one_of_many = False  # of a request: its client is also waiting for other servers

    @property
    def sender(self) -> str:
        address, port = self.client if self.way == "to_server" else self.server
        return endpoint(address or "?", port)


class AddressBook(Serializable):
    """What the flows of a run know of each other. No flow may keep it, as a flow may be saved alone."""

    def __init__(self, settings: Settings) -> None:
        self.senders: dict[int, RecentPacket] = {}  # of the open connections, by `_side`
        self.requests: dict[Endpoint, RecentPacket] = {}  # each client's latest, until it is answered
        self.flood_end = -inf  # unless it goes on


def update_sender(context: Context, conversation: Conversation, packet: Packet) -> None:
    """Takes a few packets a second of each side of a connection with chunks."""
    senders, key = context.shared(AddressBook).senders, _side(conversation.number, packet.direction)
    put_latest(senders, key, RecentPacket(conversation.number, packet), MOST_KEPT)
    if conversation.next is not None and _key(packet.direction) in conversation.findings:
        conversation.withdraw(_key(packet.direction))  # the sender had only paused
        conversation.next = None


def forget(context: Context, conversation: Conversation) -> None:
    for way in SENDER:
        context.shared(AddressBook).senders.pop(_side(conversation.number, way), None)


def add_request(context: Context, conversation: Conversation, packet: Packet) -> None:
    if packet.dst is None:
        return
    book, request = context.shared(AddressBook), RecentPacket(conversation.number, packet)
    requests = book.requests
    if (earlier := requests.get(request.client)) is not None:
        del requests[request.client]
    request.is_one_of_many = may_be_broadcast(packet.dst) or (
        earlier is not None
        and request.time - earlier.time < SECONDS_TO_ANSWER
        and (earlier.is_one_of_many or earlier.server != request.server)
    )
    requests[request.client] = request
    if len(requests) > MOST_KEPT + MOST_KEPT // 8:  # a dict is slow to find its oldest key again and again
        oldest = list(islice(requests, MOST_KEPT // 8))
        if request.time - requests[oldest[0]].time < FLOOD_SECONDS:
            book.flood_end = request.time + FLOOD_SECONDS / 8
        for client in oldest:
            del requests[client]
    elif len(requests) < MOST_KEPT // 8:  # requests that are long past would slow every checkpoint
        first = next(iter(requests.values()))
        if request.time - first.time >= SECONDS_TO_ANSWER:
            del requests[first.client]


def is_flood(context: Context, request: Packet) -> bool:
    return (request.time or 0.0) < context.shared(AddressBook).flood_end


def add_answer(context: Context, conversation: Conversation, packet: Packet, is_asked: bool) -> None:
    """An answer that its own connection did not ask for may be to a request that went elsewhere."""
    requests = context.shared(AddressBook).requests
    request = requests.get((packet.dst, packet.dport))
    if is_asked:
        conversation.withdraw("other-address")
    if request is None or request.is_one_of_many:
        return
    if request.server == (packet.src, packet.sport):
        del requests[request.client]
        return
    is_alike = packet.src == request.server[0] or packet.sport == request.server[1]
    if is_asked or not is_alike or not 0 <= (packet.time or 0.0) - request.time < SECONDS_TO_ANSWER:
        return
    asked, answered = endpoint(request.server[0] or "?", request.server[1]), RecentPacket(0, packet).sender
    consequence = "a current client drops an answer from another address than it asked"
    OTHER_ADDRESS.add(packet, f"this answers frame {request.frame}, which went to {asked}", consequence)
    text = (
        f"The client asked {asked} in frame {request.frame}, but {answered} answered, in frame "
        f"{packet.frame}. A current client drops such an answer, so bind the server to the address that its "
        "clients use."
    )
    finding = Finding("other-address", request.time, text, "server", explains_silence_of="server")
    conversation.state("other-address", finding)  # until the client follows
    if earlier := context.conversation(request.number):
        earlier.state("other-address", finding)
        earlier.next = conversation.number


def find_old_address(
    context: Context, conversation: Conversation, first: RecentPacket, packet: Packet
) -> None:
    """Takes a connection that has no handshake, once its packets since `first` have long got no answer."""
    senders, found = context.shared(AddressBook).senders, None
    other_way: Direction = "to_client" if first.way == "to_server" else "to_server"
    for each in senders.values():
        is_same = each.server == first.server if first.way == "to_server" else each.client == first.client
        if (
            is_same
            and each.way == first.way
            and each.token == first.token
            and (first.token is not None or each.client[0] == first.client[0])
            and 0 <= first.time - each.time < LONGEST_PAUSE
            and _side(each.number, other_way) in senders
        ):
            found = each
    if found is None:
        return
    del senders[_side(found.number, found.way)]
    side = SENDER[first.way]
    OTHER_ADDRESS.add(
        packet,
        f"the {side} of connection {found.number} has left {found.sender}, "
        f"and sends from here since frame {first.frame}",
        f"the {PEER[side]} ignores the new address",
    )
    text = (
        f"The {side}'s address changed from {found.sender} to {first.sender} in frame {first.frame}, as when "
        f"a NAT forgets a port. The {PEER[side]} knows it only by the old address, and ignores the new."
    )
    finding = Finding("other-address", first.time, text, explains_silence_of=side)
    conversation.state("address-changed", finding)
    conversation.gaps = None  # the other direction is not missing, but goes to the old address
    if earlier := context.conversation(found.number):
        earlier.state(_key(first.way), finding)
        earlier.next = conversation.number
        conversation.found_player = earlier.player or earlier.found_player


def rejoin(earlier: Conversation, number: int, frame: int, time: float | None) -> None:
    """The client of an open connection has begun connection `number`."""
    text = f"The client connected anew in frame {frame}, as connection {number}, without closing this one."
    earlier.state(_key("to_server"), Finding("rejoined", time, text, explains_silence_of="client"))
    earlier.next = number


def find_same_player(context: Context, conversation: Conversation, packet: Packet, first_frame: int) -> None:
    """A client that starts again has a new port, and the same address and name."""
    now, server = packet.time or 0.0, (packet.dst, packet.dport)
    for each in context.shared(AddressBook).senders.values():
        if now - each.time <= STOPPED_SECONDS:
            break
        if each.way == "to_server" and each.server == server and each.client[0] == packet.src:
            earlier = context.conversation(each.number)
            is_open = earlier is not None and earlier.next is None and each.frame < first_frame
            if earlier is not None and is_open and earlier.player == conversation.player:
                rejoin(earlier, conversation.number, first_frame, now)


def _side(number: int, way: Direction) -> int:
    return 2 * number + (way == "to_server")


def _key(way: Direction) -> str:
    return f"left {way}"
