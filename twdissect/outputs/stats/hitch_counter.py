"""Finds the pauses of a server that all its players see at once.

A time in which no player gets an update may also be a hole in the capture, or in a line that they share. It
is the server's only if an input proves to have waited for it, and no frames are missing around it.
"""

from typing import Final

from twdissect.common.bounded import put_latest
from twdissect.engine.conversation import Conversation
from twdissect.outputs.stats.report import Hitch
from twdissect.outputs.stats.seconds import rounded

SHORTEST: Final = 0.145  # 150 ms, less what the path may take off
AFTERMATH: Final = 0.2  # in which a server answers what has waited
SETTLED: Final = 3.0  # seconds after its end, when all is known of a pause
MAX_HITCHES: Final = 1000  # the shortest are forgotten
MAX_RECENT: Final = 32
MAX_SERVERS: Final = 4096  # the first are forgotten


class _Pause:
    def __init__(self, start: float, end: float) -> None:
        self.start, self.end = start, end
        self.players: dict[int, Conversation] = {}
        self.has_held_input = False

    @property
    def is_hitch(self) -> bool:
        if not self.has_held_input or len(self.players) < 2:
            return False
        return not any(each.gaps and each.gaps.is_near(self.end) for each in self.players.values())

    def hitch(self, server: str | None) -> Hitch:
        return Hitch(server, self.start, rounded(self.end - self.start), sorted(self.players))


class _ServerPauses:
    def __init__(self, name: str | None, hitches: list[Hitch]) -> None:
        self.name, self.hitches = name, hitches
        self.last_update: float | None = None  # for any player
        self.open: list[_Pause] = []
        self.recent: list[tuple[float, float]] = []  # the latest that proved to be hitches

    def add_update(self, now: float, steady_at: float | None, held: float, player: Conversation) -> None:
        """`steady_at` is the time of this player's update before, if that came at the full rate.

        `held` is how long an input of this player has waited for the server.
        """
        last, self.last_update = self.last_update, now
        if last is not None and now - last >= SHORTEST:
            self.open.append(_Pause(last, now))
        for pause in self.open:
            if steady_at is not None and steady_at <= pause.start:
                pause.players[player.number] = player
            if held and pause.end > now - held - AFTERMATH:
                pause.has_held_input = True
        while self.open and not 0 <= now - self.open[0].end < SETTLED:
            self._settle(self.open.pop(0))

    def explains(self, start: float, end: float) -> bool:
        """Whether a hitch, or its aftermath, overlaps this time."""
        for pause in self.open:
            if pause.start < end and start < pause.end + AFTERMATH and pause.is_hitch:
                return True
        return any(began < end and start < ended + AFTERMATH for began, ended in self.recent)

    def _settle(self, pause: _Pause) -> None:
        if pause.is_hitch:
            self.recent = [*self.recent[-MAX_RECENT:], (pause.start, pause.end)]
            self.hitches.append(pause.hitch(self.name))
            if len(self.hitches) > 2 * MAX_HITCHES:
                self.hitches[:] = _longest(self.hitches)


class HitchCounter:
    def __init__(self) -> None:
        self._servers: dict[str | None, _ServerPauses] = {}
        self._settled: list[Hitch] = []

    def of(self, server: str | None) -> _ServerPauses:
        pauses = self._servers.get(server)
        if pauses is None:
            pauses = put_latest(self._servers, server, _ServerPauses(server, self._settled), MAX_SERVERS)
        return pauses

    def report(self) -> list[Hitch]:
        latest = [it.hitch(each.name) for each in self._servers.values() for it in each.open if it.is_hitch]
        return sorted(_longest(self._settled + latest), key=lambda hitch: hitch.time)


def _longest(hitches: list[Hitch]) -> list[Hitch]:
    return sorted(hitches, key=lambda hitch: -hitch.seconds)[:MAX_HITCHES]
