"""Measures a connection in which both sides play: its pings, and which player is its own.

That takes up to 30 kB. Most connections of a long capture have ended, so those that rest wait on disk.
"""

import pickle
from collections import deque
from collections.abc import Mapping
from copy import deepcopy
from typing import TYPE_CHECKING, Final

from twdissect.common.compiled import Serializable, replace
from twdissect.engine.conversation import CaptureGaps
from twdissect.engine.game import Game
from twdissect.engine.lag import LagMeter
from twdissect.model.records import NOTHING
from twdissect.outputs.stats.hitch_counter import ServerPauses
from twdissect.outputs.stats.loss_counter import LossCounter
from twdissect.outputs.stats.pings import PingCounter

if TYPE_CHECKING:
    from twdissect.common.spill import TemporaryDatabase

MAX_IN_MEMORY = 1024  # about as many running games as the flows' budget has room for
RESTING_SECONDS: Final = 1.5  # without a packet; a running game of Teeworlds sends one each second
SWEEP_GAMES = 128  # that come into memory, between two looks for those that rest
PINGS_HELD: Final = 64  # over a second of them, until the acks have shown whether frames are missing


class GameCounter(Serializable):
    def __init__(self, game: Game) -> None:
        self.meter = game.lag_meter() or LagMeter()
        self.losses = LossCounter()
        self.last_time = 0.0  # of its connection's latest packet
        self.world = game.new_world() if game.shares_player_ids else None  # else no other connection can help
        self.names: Mapping[int, str] = NOTHING
        self._pings: PingCounter | None = None
        self._held_pings: deque[tuple[float, float]] = deque()  # each with its time

    def add_ping(
        self,
        time: float,
        ping: float,
        start: float | None,
        gaps: CaptureGaps | None,
        pauses: ServerPauses | None,
    ) -> None:
        """`start` is the time of the connection's first packet."""
        self._held_pings.append((time, ping))
        if len(self._held_pings) > PINGS_HELD:
            self._pings = _with_ping(self._pings, self._held_pings.popleft(), start, gaps, pauses)

    def pings(
        self, start: float | None, gaps: CaptureGaps | None, pauses: ServerPauses | None
    ) -> PingCounter | None:
        """A copy, in which the held pings are counted too."""
        pings = deepcopy(self._pings)
        for held in self._held_pings:
            pings = _with_ping(pings, held, start, gaps, pauses)
        return pings

    def loss(self) -> LossCounter:
        """A copy, in which the latest packets are counted too."""
        losses = replace(self.losses, periods=self.losses.periods.copy())
        if sample := self.meter.latest_loss():
            losses.add(sample)
        return losses


def _with_ping(
    pings: PingCounter | None,
    held: tuple[float, float],
    start: float | None,
    gaps: CaptureGaps | None,
    pauses: ServerPauses | None,
) -> PingCounter | None:
    """Where frames are missing, the first ack may be among them, and a later one would pass for lag."""
    time, ping = held
    if pauses and pauses.explains(time - ping, time):
        return pings
    if not (gaps and gaps.periods and gaps.is_near(time)):
        pings = pings or PingCounter(start or time)
        pings.add(time, ping)
    return pings


class GameCounters:
    """By the connection's number."""

    def __init__(self) -> None:
        self.in_memory: dict[int, GameCounter] = {}
        self._database: TemporaryDatabase | None = None
        self._added = 0

    def add(self, number: int, counter: GameCounter, now: float) -> GameCounter:
        self._added += 1
        if self._added % SWEEP_GAMES == 0:
            for other, each in list(self.in_memory.items()):
                if now - each.last_time > RESTING_SECONDS:
                    self._spill(other)
        if len(self.in_memory) >= MAX_IN_MEMORY:
            self._spill(next(iter(self.in_memory)))
        self.in_memory[number], counter.last_time = counter, now
        return counter

    def get(self, number: int) -> GameCounter:
        """A counter that comes from the disk is a copy: to change it, `add` it again."""
        if number in self.in_memory or self._database is None:
            return self.in_memory[number]
        counter: GameCounter = pickle.loads(
            self._database.value("SELECT state FROM counters WHERE number = ?", number)
        )
        return counter

    def _spill(self, number: int) -> None:
        from twdissect.common.spill import TemporaryDatabase, spill_errors  # most runs never need SQLite

        with spill_errors():
            if self._database is None:
                self._database = TemporaryDatabase(
                    "CREATE TABLE counters (number INTEGER PRIMARY KEY, state)"
                )
            state = pickle.dumps(self.in_memory[number])
            self._database.query("INSERT OR REPLACE INTO counters VALUES (?, ?)", number, state)
        del self.in_memory[number]
