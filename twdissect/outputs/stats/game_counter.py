"""Measures the connections in which both sides play: their lag, and which player is each one's own.

That takes up to 30 kB. Most connections of a long capture have ended, so those that rest wait on disk.
"""

import pickle
from collections.abc import Mapping
from typing import TYPE_CHECKING, Final

from twdissect.common.compiled import Serializable
from twdissect.engine.game import GAME_OF_DIALECT, Game
from twdissect.engine.lag import LagMeter
from twdissect.engine.world import World
from twdissect.model.records import NOTHING, Packet
from twdissect.outputs.stats.connection_counter import ConnectionCounter
from twdissect.outputs.stats.hitch_counter import HitchCounter
from twdissect.outputs.stats.loss_counter import LossCounter
from twdissect.outputs.stats.pings import PingCounter
from twdissect.outputs.stats.players import PlayerNames, masked
from twdissect.outputs.stats.report import ConnectionReport, Hitch
from twdissect.outputs.stats.seconds import rounded
from twdissect.outputs.stats.symptoms import symptoms

if TYPE_CHECKING:
    from twdissect.common.spill import TemporaryDatabase

MAX_IN_MEMORY = 1024  # about as many running games as the flows' budget has room for
RESTING_SECONDS: Final = 1.5  # without a packet; a running game of Teeworlds sends one each second
SWEEP_GAMES = 128  # that come into memory, between two looks for those that rest
PINGS_HELD: Final = 64  # over a second of them, until the acks have shown whether frames are missing
FEWEST_PINGS: Final = 5  # for a symptom; fewer may only show a peer that was busy starting


class _GameCounter(Serializable):
    def __init__(self, game: Game) -> None:
        self.meter = game.lag_meter() or LagMeter()
        self.losses, self.pings = LossCounter(), PingCounter()
        self.held_pings: list[tuple[float, float]] = []  # each with its time
        self.last_time = 0.0  # of its connection's latest packet
        self.server: str | None = None  # from its first update of the game on
        self.steady_at: float | None = None  # the server's last update, if it sends them at the full rate
        self.world = game.new_world() if game.shares_player_ids else None  # else no other connection can help
        self.names: Mapping[int, str] = NOTHING
        self.found_name: str | None = None


class GameCounters:
    def __init__(self) -> None:
        self.players, self.hitches = PlayerNames(), HitchCounter()
        self.in_memory: dict[int, _GameCounter] = {}  # by the connection's number
        self._database: TemporaryDatabase | None = None
        self._loaded = 0

    def add(self, packet: Packet, connection: ConnectionCounter, is_chosen: bool) -> None:
        game = self.in_memory.get(packet.connection) or self._load(packet)
        if packet.time is not None:
            ping, game.last_time = game.meter.add(packet), packet.time
            self._take_events(game, connection, packet.time)
            if ping is not None and is_chosen:
                game.held_pings.append((packet.time, ping))
                if len(game.held_pings) > PINGS_HELD:
                    self._count_ping(game.pings, game.held_pings.pop(0), game, connection)
        if game.world is not None and (packet.names is not game.names or not packet.player):
            self._find_player(packet, game, game.world, connection.server.endpoint)

    def complete(self, entry: ConnectionReport, connection: ConnectionCounter, hitches: list[Hitch]) -> None:
        """Adds the lag and the player to a connection's entry in the report."""
        number, pings = connection.conversation.number, 0
        if connection.is_game and (game := self.in_memory.get(number) or self._from_disk(number)):
            entry.player = entry.player or masked(game.found_name)
            if game.world is not None and not connection.conversation.player:
                entry.player_id = game.world.likely_own_id()
            counter = game.pings.copy()
            for held in game.held_pings:
                self._count_ping(counter, held, game, connection)
            if pings := counter.count:
                entry.ping, entry.ping_timeline = counter.summary(), counter.timeline()
            if not (connection.is_cut or entry.capture_gaps):
                missed = game.meter.missed_snapshots()
                entry.missed_snapshots = None if missed is None else rounded(missed, 1e4)
                entry.loss, entry.loss_timeline = game.losses.report(game.meter.latest_loss())
        if connection.is_game or entry.stalls:
            found = symptoms(entry, hitches)
            entry.troubled = any(each.label != "ping" or pings >= FEWEST_PINGS for each in found)

    def _take_events(self, game: _GameCounter, connection: ConnectionCounter, now: float) -> None:
        events = game.meter
        if events.has_update:
            game.server = game.server or connection.server.endpoint
            self.hitches.of(game.server).add_update(now, game.steady_at, events.held, connection.conversation)
            events.has_update, events.held, game.steady_at = False, 0.0, now
        if not events.is_steady:
            game.steady_at = None
        if events.loss:
            game.losses.add(events.loss)
            events.loss = None

    def _count_ping(
        self, pings: PingCounter, held: tuple[float, float], game: _GameCounter, connection: ConnectionCounter
    ) -> None:
        """Where frames are missing, the first ack may be among them, and a later one would pass for lag."""
        time, ping = held
        gaps = connection.conversation.gaps
        is_in_hitch = game.server is not None and self.hitches.of(game.server).explains(time - ping, time)
        if not (is_in_hitch or (gaps and gaps.periods and gaps.is_near(time))):
            pings.add(connection.start or time, time, ping)

    def _find_player(self, packet: Packet, game: _GameCounter, world: World, server: str | None) -> None:
        if packet.names is not game.names:
            self.players.learn(server, packet.names, game.names)
            game.names = packet.names
        if not packet.player:
            world.add(packet)
            if (own_id := world.likely_own_id()) is not None:
                game.found_name = packet.names.get(own_id) or self.players.current.get((server, own_id))

    def _load(self, packet: Packet) -> _GameCounter:
        now = packet.time or 0.0
        self._loaded += 1
        if self._loaded % SWEEP_GAMES == 0:
            for number, each in list(self.in_memory.items()):
                if now - each.last_time > RESTING_SECONDS:
                    self._to_disk(number)
        if len(self.in_memory) >= MAX_IN_MEMORY:
            self._to_disk(next(iter(self.in_memory)))
        game = self._from_disk(packet.connection) or _GameCounter(GAME_OF_DIALECT[packet.dialect])
        self.in_memory[packet.connection], game.last_time = game, now
        return game

    def _from_disk(self, number: int) -> _GameCounter | None:
        state = self._database and self._database.value("SELECT state FROM games WHERE number = ?", number)
        return pickle.loads(state) if state else None

    def _to_disk(self, number: int) -> None:
        from twdissect.common.spill import TemporaryDatabase, spill_errors  # most runs never need SQLite

        with spill_errors():
            if self._database is None:
                self._database = TemporaryDatabase("CREATE TABLE games (number INTEGER PRIMARY KEY, state)")
            state = pickle.dumps(self.in_memory[number])
            self._database.query("INSERT OR REPLACE INTO games VALUES (?, ?)", number, state)
        del self.in_memory[number]
