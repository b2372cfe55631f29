"""Finds the floods of one kind of packet to one server, in bounded memory.

Every such packet joins a burst, which lasts while they come at `LOWEST_RATE` or more. A long one is a flood.
"""

from collections import Counter
from typing import Final

from twdissect.common.bounded import take_least
from twdissect.common.text import counted, endpoint
from twdissect.model.notes import FLOOD
from twdissect.model.records import Packet
from twdissect.outputs.stats.report import Flood, FloodKind, FloodSource, NoteGroup
from twdissect.outputs.stats.sources import Server
from twdissect.outputs.stats.units import duration_text, size

LOWEST_RATE: Final = 50  # a second
FEWEST_PACKETS: Final = 200  # more than all players of a server send when they join at once
FIRST_WAIT: Final = 0.1  # for a burst's second packet
LONGEST_WAIT: Final = 1.0
MAX_BURSTS: Final = 128  # under way, and as many floods; the smaller half is forgotten
MAX_ADDRESSES: Final = 2048  # of a burst; likewise
MOST_SOURCES: Final = 5
SOONEST_RETRY: Final = 0.25  # seconds; a client that asks to connect no more often is no part of a flood

_NOUNS: Final = {"info": "info request", "connect": "connect request", "junk": "junk packet"}


class _Burst:
    def __init__(self, server: Server, kind: FloodKind, frame: int, now: float) -> None:
        self.server, self.kind, self.frame = server, kind, frame
        self.start = self.end = now
        self.deadline = now + FIRST_WAIT
        self.packets = self.size = self.answer_size = self.most_addresses = 0
        self.addresses: dict[str, int] = {}
        self.messages: dict[str, int] = {}  # by name; layers are few

    def add(self, address: str, length: int, now: float, message: str) -> None:
        self.end, self.deadline = max(self.end, now), min(self.deadline + 1 / LOWEST_RATE, now + LONGEST_WAIT)
        self.packets += 1
        self.size += length
        if message:
            self.messages[message] = self.messages.get(message, 0) + 1
        self.addresses[address] = self.addresses.get(address, 0) + 1
        self.most_addresses = max(self.most_addresses, len(self.addresses))
        if len(self.addresses) >= MAX_ADDRESSES:
            take_least(self.addresses, list(self.addresses.values()), MAX_ADDRESSES // 2)

    def flood(self) -> Flood:
        seconds = self.end - self.start
        return Flood(
            server=endpoint(self.server[0] or "", self.server[1]),
            kind=self.kind,
            message=max(self.messages, key=lambda name: self.messages[name], default=None),
            first_frame=self.frame,
            time=self.start,
            seconds=round(seconds, 6),
            packets=self.packets,
            rate=round(self.packets / max(seconds, 0.001), 1),
            bytes=self.size,
            answer_bytes=self.answer_size,
            amplification=round(self.answer_size / (self.size or 1), 2),
            addresses=self.most_addresses,
            sources=[FloodSource(*each) for each in Counter(self.addresses).most_common(MOST_SOURCES)],
        )


class FloodCounter:
    def __init__(self) -> None:
        self.bursts: dict[tuple[str | None, int | None, str], _Burst] = {}  # by server and kind
        self.ended: list[_Burst] = []
        self._latest: _Burst | None = None  # the next packet is nearly always of this one

    def add_request(self, packet: Packet, last_asked: float | None) -> None:
        """Takes the packets of a connection that is no game, both ways."""
        kind: FloodKind = "info" if packet.is_browsing else "connect"
        now = packet.time
        if now is None or packet.src is None:
            return
        if packet.direction == "to_client":
            burst = self.bursts.get((packet.src, packet.sport, kind))
            if burst and now <= burst.deadline:
                burst.answer_size += packet.length
        elif packet.is_browsing or last_asked is None or now - last_asked < SOONEST_RETRY:
            server, name = (packet.dst, packet.dport), packet.messages[0].name if packet.messages else ""
            self.add(server, kind, packet.src, packet.length, packet.frame, now, name)

    def add(
        self,
        server: Server,
        kind: FloodKind,
        address: str,
        length: int,
        frame: int,
        now: float,
        message: str = "",
    ) -> None:
        burst = self._latest
        if not (burst and burst.kind == kind and burst.server == server):
            burst = self.bursts.get((server[0], server[1], kind))
        if burst is None or now > burst.deadline:
            if burst:
                self._end(burst)
            elif len(self.bursts) >= MAX_BURSTS:
                for each in sorted(self.bursts.values(), key=_importance)[: MAX_BURSTS // 2]:
                    self._end(each)
            burst = self.bursts[server[0], server[1], kind] = _Burst(server, kind, frame, now)
        burst.add(address, length, now, message)
        self._latest = burst

    def report(self, servers: set[Server]) -> list[Flood]:
        """Junk counts only where it went to one of the game's `servers`."""
        bursts = sorted([*self.ended, *self.bursts.values()], key=lambda each: each.start)
        return [each.flood() for each in bursts if each.packets >= FEWEST_PACKETS and each.server in servers]

    def _end(self, burst: _Burst) -> None:
        del self.bursts[burst.server[0], burst.server[1], burst.kind]
        if burst.packets >= FEWEST_PACKETS:
            self.ended.append(burst)
            if len(self.ended) > MAX_BURSTS:
                self.ended = sorted(self.ended, key=_importance)[MAX_BURSTS // 2 :]


def _importance(burst: _Burst) -> tuple[bool, int]:
    """Much junk is another program's traffic."""
    return burst.kind != "junk" and burst.packets >= FEWEST_PACKETS, burst.packets


def flood_notes(floods: list[Flood]) -> list[NoteGroup]:
    """A note for each kind, which describes its largest flood."""
    notes = []
    for kind in _NOUNS:
        if alike := [each for each in floods if each.kind == kind]:
            flood = max(alike, key=lambda each: each.packets)
            answer = f"sent no answer to these {size(flood.bytes)}"
            if flood.answer_bytes:
                answer = f"answered these {size(flood.bytes)} with {size(flood.answer_bytes)}"
                answer += f", an amplification of {flood.amplification:.1f}"
            text, frames = f"{flood_text(flood)}; the server {answer}", [it.first_frame for it in alike[:5]]
            notes.append(NoteGroup(FLOOD.name, FLOOD.severity, text, len(alike), frames))
    return notes


def flood_text(flood: Flood) -> str:
    top = flood.sources[0]
    source = top.address
    if flood.addresses > 1:
        source = f"{'over ' * (flood.addresses >= MAX_ADDRESSES)}{flood.addresses:,} addresses"
        if top.packets * 20 >= flood.packets:
            source += f", of which {top.address} sent {top.packets:,}"
    what = counted(flood.packets, _NOUNS[flood.kind]) + (f" ({flood.message})" if flood.message else "")
    when = f"in {duration_text(flood.seconds)}, {flood.rate:,.0f} a second"
    return f"a flood of {what} hit {flood.server} {when}, from {source}"
