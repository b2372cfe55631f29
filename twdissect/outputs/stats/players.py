"""Collects each server's players by id, to name those whose join the capture lacks.

A client that joins is told everyone's name, so one connection can name the player of another.
"""

from collections.abc import Mapping
from typing import Final

from twdissect.fields.field import with_masks
from twdissect.outputs.stats.report import NamedPlayer
from twdissect.redact.text import secret_spans

MAX_PLAYERS: Final = 4096  # the first are forgotten


class PlayerNames:
    def __init__(self) -> None:
        self.current: dict[tuple[str | None, int], str] = {}  # by server and id
        self._seen: dict[tuple[str | None, int, str], None] = {}

    def learn(self, server: str | None, names: Mapping[int, str], before: Mapping[int, str]) -> None:
        """A connection's names have changed. Those that it had `before` may be out of date."""
        for number, name in names.items():
            if name and before.get(number) != name:
                self.current[server, number] = name
                self._seen[server, number, name] = None
        while len(self._seen) > MAX_PLAYERS:
            server, number, name = oldest = next(iter(self._seen))
            del self._seen[oldest]
            if self.current.get((server, number)) == name:
                del self.current[server, number]

    def report(self) -> list[NamedPlayer]:
        return [NamedPlayer(server, number, masked(name) or "") for server, number, name in self._seen]


def masked(name: str | None) -> str | None:
    """A connection learns its names before secrets are masked in the packets that hold them."""
    return name and with_masks(name, secret_spans(name, may_announce=True))
