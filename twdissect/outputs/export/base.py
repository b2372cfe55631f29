"""The base of the exports: keeps each connection's world, and leaves out the messages that are in doubt."""

from collections.abc import Callable
from typing import NamedTuple, TextIO

from twdissect.common.bounded import put_latest
from twdissect.common.compiled import replace
from twdissect.common.text import counted
from twdissect.engine.game import GAME_OF_DIALECT
from twdissect.engine.pipeline import Output, are_shown
from twdissect.engine.world import World, is_duplicate
from twdissect.model.records import Packet

MAX_CONNECTIONS = 4096  # twice the games that the dissector follows at once
SECONDS_PER_FRAME = 0.02  # stands in for the clock in a capture without times

Warn = Callable[[str], None]


class FollowedConnection(NamedTuple):
    world: World
    since: float  # the clock at the connection's first packet


class Export(Output):
    header = ""  # waits for the input, so that an input that cannot be read prints only its error

    def __init__(self, stream: TextIO, warn: Warn) -> None:
        self.stream, self.warn = stream, warn
        self._connections: dict[int, FollowedConnection] = {}  # the idlest first
        self._uncertain = self._dropped = 0

    def add(self, packet: Packet, connection: FollowedConnection, is_shown: bool) -> None:
        """Takes the packets that the filter hides too, which an export may need for its state."""
        raise NotImplementedError

    def write(self, packets: list[Packet], shown: list[Packet]) -> None:
        self._write_header()
        for packet, is_shown in are_shown(packets, shown):
            if not (packet.is_browsing or (packet.notes and is_duplicate(packet))):
                connection, packet = self._connection(packet), self._without_doubt(packet)
                connection.world.add(packet)
                self.add(packet, connection, is_shown)

    def flush(self) -> None:
        self.stream.flush()

    def finish(self, is_complete: bool) -> None:
        if not is_complete:
            return
        self._write_header()
        if count := self._uncertain:
            self.warn(f"left out {counted(count, 'uncertain message')}, whose place in the stream is a guess")
        if count := self._dropped:
            self.warn(f"left out {counted(count, 'message')} that the server drops; `read -Y note` says why")

    def _write_header(self) -> None:
        self.stream.write(self.header)
        self.header = ""

    def _connection(self, packet: Packet) -> FollowedConnection:
        connection = self._connections.get(packet.connection)
        if connection is None:
            connection = FollowedConnection(GAME_OF_DIALECT[packet.dialect].new_world(), clock(packet))
        put_latest(self._connections, packet.connection, connection, MAX_CONNECTIONS)
        return connection

    def _without_doubt(self, packet: Packet) -> Packet:
        certain = [message for message in packet.messages if not message.uncertain]
        self._uncertain += len(packet.messages) - len(certain)
        if packet.notes and packet.direction == "to_server":
            refused = [note.message for note in packet.notes if note.code == "ignored-by-peer"]
            taken = [message for message in certain if not any(message is each for each in refused)]
            self._dropped += len(certain) - len(taken)
            certain = taken
        return packet if len(certain) == len(packet.messages) else replace(packet, messages=certain)


def clock(packet: Packet) -> float:
    return packet.frame * SECONDS_PER_FRAME if packet.time is None else packet.time
