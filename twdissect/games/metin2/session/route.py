"""Follows a player from the auth server through the cores, by the account and the named addresses."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any, Final

from twdissect.common.bounded import put_latest
from twdissect.common.compiled import Serializable
from twdissect.common.text import endpoint
from twdissect.engine.conversation import Conversation
from twdissect.engine.findings import Finding
from twdissect.engine.flow import MAX_KNOWN_SERVERS, Context, Endpoint
from twdissect.games.metin2.session.milestone import Milestone
from twdissect.model.records import Message, Packet
from twdissect.model.settings import Settings

ADDRESS: Final = "address"  # the key of the finding that the player's next server cannot be reached
_LOCAL_NETWORKS: Final = [*map(ip_network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "127.0.0.0/8"))]


class NamedServers(Serializable):
    """The addresses to which servers have sent their clients. A run's connections share this."""

    def __init__(self, settings: Settings) -> None:
        self.dialects: dict[Endpoint, str] = {}


class PlayerRoute(Serializable):
    def __init__(self, context: Context, conversation: Conversation) -> None:
        self._context, self._conversation = context, conversation
        self._client: str | None = None
        self._account = ""
        self.offer: Milestone | None = None  # the latest warp or character list; its detail is the addresses

    def see_login(self, role: str, message: Message, packet: Packet) -> None:
        self._client, self._account = packet.src, str(message.fields.get("login", "")).lower()
        context, conversation = self._context, self._conversation
        if role in ("login3", "mark_login") or not conversation.number:
            return
        # Without its login, the earlier connection is known by the client's address alone.
        for key in (self._player, None), (f"{packet.src} ", packet.dport):
            if earlier := context.follow_redirect(conversation, *key):
                earlier.withdraw(ADDRESS)
                for port in None, packet.dport:
                    if context.redirects.get((packet.src, port)) == earlier.number:
                        del context.redirects[packet.src, port]
                return

    def see_offer(self, role: str, message: Message, packet: Packet) -> None:
        """Takes a packet after which the client may connect to another server."""
        context, fields = self._context, message.fields
        places: Any = [fields] if role == "warp" else fields.get("players") or []
        addresses = [
            (each["addr"], each["port"])
            for each in places
            if isinstance(each, dict) and isinstance(each.get("addr"), str)
            if isinstance(each.get("port"), int)
            if each.get("id", 1)
            if each["port"] or each.get("x") or each.get("y")  # else it is an emulator's placeholder
        ]
        self._client, self.offer = packet.dst, Milestone(role, packet, addresses)
        named = context.shared(NamedServers).dialects
        for address in addresses:
            put_latest(named, address, packet.dialect, MAX_KNOWN_SERVERS)
        for key in self._keys():
            context.redirect(self._conversation, *key)

    def stay(self) -> None:
        """The player plays on this server."""
        for key in self._keys():
            if self._context.redirects.get(key) == self._conversation.number:
                del self._context.redirects[key]
        self.offer = None

    def bad_address(self) -> Finding | None:
        """If the client can reach none of the addresses that it was last given."""
        offer = self.offer
        flaws: list[str] = []
        for host, port in offer.detail if offer else []:
            flaws.append(_flaw(host, port, self._client))
            if not flaws[-1]:
                return None
        if not (offer and flaws):
            return None
        subject = "the warp's" if offer.name == "warp" else "the character's"
        text = (
            f"In frame {offer.frame}, {subject} server is given as {endpoint(*offer.detail[0])}, which the "
            f"client cannot reach: {flaws[0]}."
        )
        return Finding("unreachable", offer.time, text, "server")

    @property
    def _player(self) -> str:
        return f"{self._client} {self._account}"

    def _keys(self) -> list[Endpoint]:
        """Under these a login finds this connection, and so does an attempt that never gets to a login."""
        if self.offer is None:
            return []
        ports = [None] if self.offer.name == "auth_success" else [port for _, port in self.offer.detail]
        by_player = [None] if self._account else ports
        return [*((self._player, port) for port in by_player), *((self._client, port) for port in ports)]


def _flaw(address: str, port: int, client: str | None) -> str:
    try:
        server, own = ip_address(address), ip_address(client or address)
    except ValueError:
        return ""
    if not port:
        return "port 0 means that no core hosts the map"
    if (server.is_unspecified or server.is_loopback) and not own.is_loopback:
        return "that address means the client's own machine"
    if server != own and _is_local(server) and not _is_local(own):
        return "the address is private, and the client's is not"
    return ""


def _is_local(address: IPv4Address | IPv6Address) -> bool:
    return any(address in network for network in _LOCAL_NETWORKS)
