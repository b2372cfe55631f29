"""Wireshark's commonest names: aliases where we mean just the same, and a hint where we do not."""

from collections.abc import Callable, Mapping

from twdissect.engine.game import GAME_OF_DIALECT
from twdissect.filter.lookups import PacketKey
from twdissect.filter.times import EXACT_TIME
from twdissect.filter.value_types import GROUP
from twdissect.model.records import Packet

_LENGTH = "write length, which is the UDP or TCP payload's"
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
_PROTOCOLS: dict[str, tuple[Callable[[Packet], bool], Mapping[str, str]]] = {
    "udp": (lambda packet: GAME_OF_DIALECT[packet.dialect].transport == "UDP", _PORTS),
    "tcp": (lambda packet: GAME_OF_DIALECT[packet.dialect].transport == "TCP", _PORTS),
    "ip": (lambda packet: packet.src is not None and ":" not in packet.src, _ADDRESSES),
    "ipv6": (lambda packet: packet.src is not None and ":" in packet.src, _ADDRESSES),
}


def aliases(own: Mapping[str, PacketKey]) -> dict[str, PacketKey]:
    time = PacketKey("time", EXACT_TIME)
    found = {"frame.number": own["frame"], "frame.time": time, "frame.time_epoch": time}
    for protocol, (is_carried, fields) in _PROTOCOLS.items():
        found[protocol] = PacketKey("frame", GROUP).only_where(is_carried)
        found |= {f"{protocol}.{field}": own[key].only_where(is_carried) for field, key in fields.items()}
    return found
