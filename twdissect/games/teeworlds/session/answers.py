"""Messages that DDNet 20.1 drops, and that older servers take. The server's answers show which it does.

Source: `CServer::ProcessClientPacket` (server.cpp) of Teeworlds 0.7.5 and of DDNet 16.4 and 20.1.
"""

from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.games.teeworlds.session.ranges import MAX_TICK
from twdissect.games.teeworlds.session.sequence import distance
from twdissect.model.records import Direction, Fact, Message, Packet

INPUT_SIZE: Final = 40  # in bytes
INPUTS_AS_PROOF: Final = 3  # fewer may all be lost
TICKS_AS_PROOF: Final = 25  # beyond the round trip
TICKS_PER_SECOND: Final = 50
MAX_WHOLE_TICKS: Final = 256
SECONDS_UNTIL_RESENT: Final = 1.5  # by then a lost answer has come again


class InputAnswers(Serializable):
    """A server that takes an input sends `input_timing`, and bases its deltas on the acknowledged tick."""

    def __init__(self) -> None:
        self.tick = self.base_tick = -1  # of the newest snapshot
        self.whole_ticks: set[int] = set()  # of all snapshots after `known_after`, none of which had a base
        self.known_after = -1
        self.flawed = self.unsent = 0  # counts of inputs: flawed and unanswered, and with an unsent ack
        self.flawed_since = self.unsent_since = 0  # ticks

    def add_snapshot(self, tick: int, base_tick: int) -> None:
        if base_tick >= 0:
            if base_tick != self.base_tick:
                self.flawed = 0
            self.known_after, self.unsent = tick, 0
        elif self.tick < 0 or len(self.whole_ticks) >= MAX_WHOLE_TICKS:
            self.known_after, self.whole_ticks = tick, set()
        else:
            self.whole_ticks.add(tick)
        self.tick, self.base_tick = tick, base_tick

    def add_input(self, packet: Packet, message: Message, reply_times: dict[Direction, float]) -> None:
        ack = message.fields.get("ack_snapshot")
        if not isinstance(ack, int) or self.tick < 0:
            return
        if flaw := self._flaw(message, ack):
            if not self.flawed:
                self.flawed_since = self.tick
            self.flawed += 1
            if self._is_proof(self.flawed, self.flawed_since, reply_times):
                value = message.fields.get(flaw)
                packet.record("input-dropped", message, field=flaw, value=value, tick=self.tick)
                return
        if ack > self.known_after and ack not in self.whole_ticks:
            if not self.unsent:
                self.unsent_since = self.tick
            self.unsent += 1
            if self._is_proof(self.unsent, self.unsent_since, reply_times):
                packet.record("unsent-snapshot-acknowledged", message, ack=ack, tick=self.tick)

    def _flaw(self, message: Message, ack: int) -> str:
        """The field for which DDNet 20.1 drops the input, if any."""
        size, tick = message.fields.get("input_size"), message.fields.get("intended_tick")
        if message.vital:
            return "vital"
        if isinstance(size, int) and (size < INPUT_SIZE or size % 4):
            return "input_size"
        # No server times such a tick, so only the fate of a valid ack tells that the input is dropped.
        if isinstance(tick, int) and not 0 <= tick <= MAX_TICK:
            return "intended_tick" if ack in self.whole_ticks or 0 <= self.base_tick < ack else ""
        return "" if -1 <= ack <= self.tick else "ack_snapshot"

    def _is_proof(self, inputs: int, since: int, reply_times: dict[Direction, float]) -> bool:
        round_trip = int(reply_times.get("to_server", 0.0) * TICKS_PER_SECOND)
        return inputs >= INPUTS_AS_PROOF and self.tick - since >= TICKS_AS_PROOF + round_trip


class ShortRequest(Serializable):
    """An `info` or `rcon_auth` without its last field, while the server has not answered it."""

    def __init__(self, packet: Packet, message: Message, field: str, answers: tuple[str, ...]) -> None:
        self.order, self.answers = message.order, answers
        self.fact = Fact("short-request", packet, {"field": field, "first": packet.frame}, message)
        self.fact.message_index = None  # the note stands on a later packet
        self.acknowledged: float | None = None

    def is_dropped(self, packet: Packet, is_last: bool) -> bool:
        now, ack = packet.time or 0.0, packet.header.get("ack")
        if packet.direction == "to_server":
            return is_last and self.acknowledged is not None
        if self.acknowledged is None and isinstance(ack, int) and distance(ack, self.order) >= 0:
            self.acknowledged = now
        return (
            not is_last and self.acknowledged is not None and now - self.acknowledged > SECONDS_UNTIL_RESENT
        )
