"""Holds the counters of a capture's connections. Most have ended, so only the newest stay in memory."""

import pickle
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from twdissect.engine.conversation import Conversation
from twdissect.outputs.stats.connection_counter import ConnectionCounter
from twdissect.outputs.stats.players import PlayerNames

if TYPE_CHECKING:
    from twdissect.common.spill import TemporaryDatabase

MAX_IN_MEMORY = 2048  # as many games as the dissector follows at once; a counter takes up to 30 kB


class CounterStore:
    """Connections are named by their numbers."""

    def __init__(self, players: PlayerNames) -> None:
        self.conversations: dict[int, Conversation] = {}  # of all; they stay, since the games change them
        self.in_memory: dict[int, ConnectionCounter] = {}
        self._spilled_packets: dict[int, int] = {}
        self._players = players

    def add(self, number: int, counter: ConnectionCounter) -> ConnectionCounter:
        if len(self.in_memory) >= MAX_IN_MEMORY:
            self._spill([*islice(self.in_memory, 1 + MAX_IN_MEMORY // 8)])
        self.conversations[number], self.in_memory[number] = counter.conversation, counter
        self._spilled_packets.pop(number, None)
        return counter

    def get(self, number: int) -> ConnectionCounter:
        """A counter that comes from the disk is a copy: to change it, `add` it again."""
        if number in self.in_memory:
            return self.in_memory[number]
        counter = ConnectionCounter.__new__(ConnectionCounter)
        state = pickle.loads(self._database.value("SELECT state FROM counters WHERE number = ?", number))
        vars(counter).update(state, conversation=self.conversations[number], players=self._players)
        return counter

    def pop(self, number: int) -> ConnectionCounter:
        counter = self.get(number)
        del self.conversations[number]
        self.in_memory.pop(number, None)
        self._spilled_packets.pop(number, None)
        return counter

    def packets(self, number: int) -> int:
        return self.in_memory[number].packets if number in self.in_memory else self._spilled_packets[number]

    def _spill(self, numbers: list[int]) -> None:
        from twdissect.common.spill import spill_errors

        with spill_errors():
            for number in numbers:
                counter = self.in_memory[number]
                state = pickle.dumps(vars(counter) | {"conversation": None, "players": None})
                self._database.query("INSERT OR REPLACE INTO counters VALUES (?, ?)", number, state)
                self._spilled_packets[number] = self.in_memory.pop(number).packets

    @cached_property
    def _database(self) -> "TemporaryDatabase":
        from twdissect.common.spill import TemporaryDatabase  # most runs never need SQLite

        return TemporaryDatabase("CREATE TABLE counters (number INTEGER PRIMARY KEY, state)")
