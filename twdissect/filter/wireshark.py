"""Wireshark's commonest names: aliases where we mean just the same, and a hint where we do not."""

from collections.abc import Iterable, Mapping

from twdissect.engine.game import GAMES
from twdissect.filter.lookups import ADDRESSES, ENVELOPE, FieldValue, PacketKey
from twdissect.filter.times import EXACT_TIME
from twdissect.filter.value_types import GROUP
from twdissect.model.records import Packet

_LENGTH = "write length, which is the size of the UDP or TCP payload"
_CONNECTION = "write connection, which counts game traffic only, from 1"
HINTS = {
    "frame.time_relative": "write time_relative, which counts from the first game packet",
    "frame.time_delta": "write time_delta, which counts from the game packet before",
    **dict.fromkeys(("frame.len", "ip.len", "udp.length", "tcp.len"), _LENGTH),
    **dict.fromkeys(("udp.stream", "tcp.stream"), _CONNECTION),
    **dict.fromkeys(("data", "data.data", "udp.payload", "tcp.payload"), 'write frame contains "text"'),
    **dict.fromkeys(("_ws.expert", "_ws.malformed"), "write note"),
    "_ws.expert.severity": "write note.severity",
}

_PORTS = {"port": "port", "srcport": "sport", "dstport": "dport"}
_ADDRESSES = {"addr": "addr", "src": "src", "dst": "dst"}
_PROTOCOLS = {"udp": _PORTS, "tcp": _PORTS, "ip": _ADDRESSES, "ipv6": _ADDRESSES}


class _ProtocolKey(PacketKey):
    """A key that only the packets of one protocol have, such as `udp.port`."""

    def __init__(self, protocol: str, key: PacketKey) -> None:
        super().__init__(key.get, *key.types, depth=ADDRESSES)
        self._is_ip, self._is_ipv6 = protocol in ("ip", "ipv6"), protocol == "ipv6"
        games = [game for game in GAMES if game.transport == protocol.upper()]
        self._dialects = {dialect for game in games for dialect in game.dialects}

    def values(self, packet: Packet) -> Iterable[FieldValue]:
        if self._is_ip:
            is_carried = packet.src is not None and (":" in packet.src) == self._is_ipv6
        else:
            is_carried = packet.dialect in self._dialects
        return self.values_of(packet, "", "") if is_carried else ()


def aliases(own: Mapping[str, PacketKey]) -> dict[str, PacketKey]:
    time = PacketKey("time", EXACT_TIME, depth=ENVELOPE)
    found = {"frame.number": own["frame"], "frame.time": time, "frame.time_epoch": time}
    for protocol, fields in _PROTOCOLS.items():
        found[protocol] = _ProtocolKey(protocol, PacketKey("frame", GROUP))
        found |= {f"{protocol}.{field}": _ProtocolKey(protocol, own[key]) for field, key in fields.items()}
    return found
