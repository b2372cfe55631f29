"""Finds who sent the most to a game's port, junk included, in bounded memory.

Game packets come from the connections' own counts. Junk is counted as it comes, by sender and receiver,
since a port may prove to be a game's only later. When that table is full, its smaller half loses its
addresses and is only summed. A sender that stands out keeps its place, and the totals stay right.
"""

import ipaddress
from typing import Final

from mypy_extensions import mypyc_attr

from twdissect.common.bounded import take_least
from twdissect.outputs.stats.report import Source

MAX_COUNTED = 16_384  # pairs of a sender and a server
MOST_SOURCES: Final = 20
MOST_NETWORKS: Final = 5
FEWEST_IN_A_NETWORK: Final = 8  # addresses; fewer are no pattern

Server = tuple[str | None, int | None]

_OTHERS: Final = "others"  # in place of an address


@mypyc_attr(acyclic=True)
class SourceTally:
    """The figures of a `Source`, which is slow to add to."""

    def __init__(
        self,
        address: str,
        server: Server = (None, None),
        packets: int = 0,
        size: int = 0,
        connections: int = 0,
        half_open: int = 0,
        junk: int = 0,
    ) -> None:
        self.address, self.server, self.packets, self.size = address, server, packets, size
        self.connections, self.half_open, self.junk = connections, half_open, junk

    def add(self, other: "SourceTally") -> None:
        self.packets += other.packets
        self.size += other.size
        self.connections += other.connections
        self.half_open += other.half_open
        self.junk += other.junk

    def source(self) -> Source:
        return Source(self.address, self.packets, self.size, self.connections, self.half_open, self.junk)


class SourceCounter:
    def __init__(self) -> None:
        self.counts: dict[tuple[str, Server], SourceTally] = {}

    def add(self, sent: SourceTally) -> None:
        known = self.counts.setdefault((sent.address, sent.server), sent)
        if known is not sent:
            known.add(sent)
        elif len(self.counts) > MAX_COUNTED:
            self._forget_the_smallest()

    def report(
        self, listed: list[SourceTally], servers: set[Server]
    ) -> tuple[list[Source], list[Source], Source]:
        """The largest senders, the largest networks of many small ones, and the sum of the other senders."""
        by_address: dict[str, SourceTally] = {}
        for sent in listed + [it for it in self.counts.values() if it.connections or it.server in servers]:
            known = by_address.get(sent.address)
            by_address[sent.address] = sent if known is None else _total(sent.address, [known, sent])
        others = by_address.pop(_OTHERS, SourceTally(_OTHERS))
        ranked = sorted(by_address.values(), key=_rank, reverse=True)
        members: dict[str, list[SourceTally]] = {}
        for sent in ranked:
            members.setdefault(network_of(sent.address), []).append(sent)
        networks = [
            network
            for name, each in members.items()
            if len(each) >= FEWEST_IN_A_NETWORK
            and (network := _total(name, each)).packets > 2 * each[0].packets
        ]
        return (
            [each.source() for each in ranked[:MOST_SOURCES]],
            [each.source() for each in sorted(networks, key=_rank, reverse=True)[:MOST_NETWORKS]],
            _total(_OTHERS, [*ranked[MOST_SOURCES:], others]).source(),
        )

    def _forget_the_smallest(self) -> None:
        ranks = [_rank(each) for each in self.counts.values()]
        for sent in take_least(self.counts, ranks, len(ranks) - MAX_COUNTED // 2):
            sent.address = _OTHERS
            if known := self.counts.get((_OTHERS, sent.server)):
                known.add(sent)
            elif len(self.counts) < MAX_COUNTED * 3 // 4:  # more servers than that are a port scan
                self.counts[_OTHERS, sent.server] = sent


def _rank(sent: SourceTally) -> int:
    """By packets, and then by bytes."""
    return (sent.packets << 24) + min(sent.size, 0xFFFFFF)


def _total(name: str, parts: list[SourceTally]) -> SourceTally:
    total = SourceTally(name)
    for sent in parts:
        total.add(sent)
    return total


def network_of(address: str) -> str:
    if ":" in address:
        return str(ipaddress.ip_network((address, 64), strict=False))
    return f"{address.rpartition('.')[0]}.0/24"
