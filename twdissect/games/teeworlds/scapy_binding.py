"""Hooks the layers into Scapy's UDP, and gathers each dialect's under their natural names."""

import re
from types import SimpleNamespace
from typing import Any

from scapy.layers.inet import UDP
from scapy.packet import Packet, Raw, bind_bottom_up, bind_top_down

from twdissect.capture.records import BarePayload
from twdissect.fields.composites import fixed_size
from twdissect.fields.layer import Layer
from twdissect.fields.registry import DEFAULT
from twdissect.games.teeworlds.layers.headers import CONNLESS_HEADERS, HEADERS
from twdissect.games.teeworlds.parse.detection import (
    USUAL_PORTS,
    DialectEvidence,
    DialectFit,
    connless_header,
    trial_parses,
)
from twdissect.games.teeworlds.parse.parser import Parsers
from twdissect.model.settings import Settings

_PARSERS = Parsers(Settings())


class Teeworlds(Packet):
    """`Teeworlds(payload)` dissects with the header that fits best, or as `Raw` if none does.

    Scapy sees one packet at a time, and a few fit several dialects: name the header to be sure.
    """

    @classmethod
    def dispatch_hook(cls, _pkt: bytes = b"", *args: Any, **kwargs: Any) -> type[Packet]:
        if header := connless_header(_pkt):
            return header if len(_pkt) >= (fixed_size(header) or 0) else Raw
        datagram = BarePayload(_pkt)
        evidence = DialectEvidence()
        evidence.add(datagram, True, trial_parses(datagram, _PARSERS, thorough=True))
        choice = evidence.choose(set()) if evidence.trials else None
        return HEADERS[choice.dialect] if choice and choice.best_fit >= DialectFit.FRAMING else Raw


def namespace(*dialects: str) -> SimpleNamespace:
    """Class names lose their dialect, `Connect064` being `Connect`, unless an earlier one took that name."""
    layers: dict[str, type[Packet]] = {}
    for dialect in dialects:
        for layer in (entry.layer for entry in DEFAULT.entries() if entry.dialect == dialect):
            name = re.sub(r"(06[45]?|DDNet)$", "", layer.__name__)
            if layers.setdefault(name, layer) is not layer:
                layers[layer.__name__] = layer
    return SimpleNamespace(**layers)


for _port in USUAL_PORTS:
    bind_bottom_up(UDP, Teeworlds, dport=_port)
    bind_bottom_up(UDP, Teeworlds, sport=_port)
_ALL_HEADERS: list[type[Layer]] = [*HEADERS.values(), *CONNLESS_HEADERS]
for _header in _ALL_HEADERS:
    _header.dispatcher = Teeworlds
    bind_top_down(UDP, _header, sport=USUAL_PORTS[0], dport=USUAL_PORTS[0])  # Scapy's default is DNS's
