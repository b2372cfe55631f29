"""Collects each server's players by id, to name those whose join the capture lacks.

A client that joins is told everyone's name, so one connection can name the player of another.
"""

from collections.abc import Mapping

from twdissect.common.text import endpoint
from twdissect.outputs.stats.report import NamedPlayer
from twdissect.outputs.stats.sources import Server

MAX_PLAYERS = 4096  # the first are forgotten


class PlayerNames:
    def __init__(self) -> None:
        self.current: dict[tuple[Server, int], str] = {}
        self.seen: dict[tuple[Server, int, str], None] = {}

    def learn(self, server: Server, names: Mapping[int, str], before: Mapping[int, str]) -> None:
        """A connection's names have changed. Those that it had `before` may be out of date."""
        for number, name in names.items():
            if name and before.get(number) != name:
                self.current[server, number] = name
                self.seen[server, number, name] = None
        while len(self.seen) > MAX_PLAYERS:
            server, number, name = oldest = next(iter(self.seen))
            del self.seen[oldest]
            if self.current.get((server, number)) == name:
                del self.current[server, number]

    def report(self) -> list[NamedPlayer]:
        return [
            NamedPlayer(None if address is None else endpoint(address, port), number, name)
            for (address, port), number, name in self.seen
        ]
