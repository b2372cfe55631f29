"""Finds who sent the most to a game's port, junk included, in bounded memory.

Game packets come from the connections' own counts. Junk is counted as it comes, by sender and receiver,
since a port may prove to be a game's only later. When that table is full, its smaller half loses its
addresses and is only summed. A sender that stands out keeps its place, and the totals stay right.
"""

import ipaddress
from collections import defaultdict
from collections.abc import Collection, Iterable
from operator import attrgetter

from msgspec.structs import replace

from twdissect.capture.records import Datagram, IcmpError
from twdissect.outputs.stats.report import Source

MAX_COUNTED = 16_384  # pairs of a sender and a server
MOST_SOURCES = 20
MOST_NETWORKS = 5
FEWEST_IN_A_NETWORK = 8  # addresses; fewer are no pattern

Server = tuple[str | None, int | None]

_OTHERS = ""  # in place of an address
_by_size = attrgetter("packets", "bytes")


class SourceCounter:
    def __init__(self) -> None:
        self.counts: dict[tuple[str, Server], Source] = {}

    def add_junk(self, datagram: Datagram) -> None:
        if datagram.src is not None and not isinstance(datagram, IcmpError):
            self.add(Source(datagram.src, 1, datagram.length, junk=1), (datagram.dst, datagram.dport))

    def add(self, sent: Source, server: Server) -> None:
        if known := self.counts.get((sent.address, server)):
            _add_to(known, sent)
            return
        self.counts[sent.address, server] = sent
        if len(self.counts) > MAX_COUNTED:
            self._forget_the_smallest()

    def report(
        self, connections: Iterable[Source], servers: Collection[Server]
    ) -> tuple[list[Source], list[Source], Source]:
        """The largest senders, the largest networks of many small ones, and the sum of the other senders."""
        counted = (sent for (_, server), sent in self.counts.items() if server in servers or sent.connections)
        by_address: dict[str, Source] = {}
        for sent in (*connections, *counted):
            known = by_address.get(sent.address)
            by_address[sent.address] = sent if known is None else total(sent.address, (known, sent))
        others = by_address.pop(_OTHERS, Source(_OTHERS))
        ranked = sorted((each for each in by_address.values() if each.packets), key=_by_size, reverse=True)
        members: defaultdict[str, list[Source]] = defaultdict(list)
        for sent in ranked:
            members[network_of(sent.address)].append(sent)
        networks = [
            network
            for name, each in members.items()
            if len(each) >= FEWEST_IN_A_NETWORK
            and (network := total(name, each)).packets > 2 * each[0].packets
        ]
        networks.sort(key=_by_size, reverse=True)
        return (
            [replace(each) for each in ranked[:MOST_SOURCES]],
            networks[:MOST_NETWORKS],
            total("others", [*ranked[MOST_SOURCES:], others]),
        )

    def _forget_the_smallest(self) -> None:
        ranked = sorted(self.counts.items(), key=lambda entry: _by_size(entry[1]), reverse=True)
        self.counts = dict(ranked[: MAX_COUNTED // 2])
        for (_, server), sent in ranked[MAX_COUNTED // 2 :]:
            if (_OTHERS, server) in self.counts:
                _add_to(self.counts[_OTHERS, server], sent)
            elif len(self.counts) < MAX_COUNTED * 3 // 4:  # more servers than that are a port scan
                self.counts[_OTHERS, server] = replace(sent, address=_OTHERS)


def total(name: str, sources: Iterable[Source]) -> Source:
    summed = Source(name)
    for sent in sources:
        _add_to(summed, sent)
    return summed


def _add_to(summed: Source, sent: Source) -> None:
    summed.packets += sent.packets
    summed.bytes += sent.bytes
    summed.connections += sent.connections
    summed.half_open += sent.half_open
    summed.junk += sent.junk


def network_of(address: str) -> str:
    if ":" in address:
        return str(ipaddress.ip_network((address, 64), strict=False))
    return f"{address.rpartition('.')[0]}.0/24"
