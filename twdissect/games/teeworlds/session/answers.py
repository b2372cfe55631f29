"""Messages that DDNet 20.1 drops, and that older servers take. The server's answers show which it does.

Source: `CServer::ProcessClientPacket` (server.cpp) of Teeworlds 0.7.5 and of DDNet 16.4 and 20.1.
"""

from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.engine.conversation import Conversation
from twdissect.engine.findings import Finding
from twdissect.games.teeworlds.notes import IGNORED_BY_PEER, Fault
from twdissect.games.teeworlds.session.sequence import distance
from twdissect.games.teeworlds.session.ticks import ABSENT, MAX_TICK, TICK_SECONDS
from twdissect.model.records import Message, Packet

INPUT_SIZE: Final = 40  # in bytes
INPUTS_AS_PROOF: Final = 3  # fewer may all be lost
TICKS_AS_PROOF: Final = 25  # beyond the round trip
MAX_WHOLE_TICKS: Final = 256
SECONDS_UNTIL_RESENT: Final = 1.5  # by then a lost answer has come again


class InputAnswers(Serializable):
    """A server that takes an input sends `input_timing`, and bases its deltas on the acknowledged tick."""

    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self.tick = self.base_tick = -1  # of the newest snapshot
        self.whole_ticks: set[int] = set()  # of all snapshots after `known_after`, none of which had a base
        self.known_after = -1
        self.intended_tick = -1  # of the last input
        self.flawed = self.unsent = 0  # counts of inputs: flawed and unanswered, and with an unsent ack
        self.flawed_since = self.unsent_since = 0  # ticks
        self.is_dropping = False

    def take_inputs(self) -> None:
        """The server has shown that it takes them."""
        if self.is_dropping:
            self.conversation.withdraw("inputs")
        self.flawed, self.is_dropping = 0, False

    def add_snapshot(self, tick: int, base_tick: int) -> None:
        if base_tick >= 0:
            if base_tick != self.base_tick:
                self.take_inputs()
            self.known_after, self.unsent = tick, 0
        elif self.tick < 0 or len(self.whole_ticks) >= MAX_WHOLE_TICKS:
            self.known_after, self.whole_ticks = tick, set()
        else:
            self.whole_ticks.add(tick)
        self.tick, self.base_tick = tick, base_tick

    def add_input(self, packet: Packet, message: Message, ack: int, size: int) -> None:
        if ack == ABSENT or self.tick < 0:
            return
        intended = message.number("intended_tick", ABSENT)
        flaw = self._flaw(message, size, ack, intended)
        is_new_tick = intended > self.intended_tick
        if intended != ABSENT:
            self.intended_tick = intended
        # A server that takes the input shows that only if its tick is new, or its ack names a new base.
        if flaw and (is_new_tick or ack in self.whole_ticks or 0 <= self.base_tick < ack <= self.tick):
            if not self.flawed:
                self.flawed_since = self.tick
            self.flawed += 1
            if self._is_proof(self.flawed, self.flawed_since):
                self._note_drop(packet, message, *flaw)
                return
        if ack > self.known_after and ack not in self.whole_ticks:
            if not self.unsent:
                self.unsent_since = self.tick
            self.unsent += 1
            if self._is_proof(self.unsent, self.unsent_since):
                finding = "the client acknowledges ticks that were not sent"
                finding += f": ack_snapshot is {ack}, at tick {self.tick}"
                consequence = "the server has no such base, and sends every snapshot whole"
                IGNORED_BY_PEER.add(packet, finding, consequence, message, "ack_snapshot")

    def _note_drop(self, packet: Packet, message: Message, field: str, finding: str) -> None:
        consequence = "no input_timing answers, for newer DDNet servers drop such an input"
        note = IGNORED_BY_PEER.add(packet, finding, consequence, message, field)
        if not self.is_dropping:
            self.is_dropping, clause = True, Fault(packet, note).clause
            text = f"The server drops the client's inputs, so the player cannot move: {clause}."
            self.conversation.state("inputs", Finding("protocol-error", packet.time, text, "client"))

    def _flaw(self, message: Message, size: int, ack: int, tick: int) -> tuple[str, str] | None:
        """The field for which DDNet 20.1 drops the input, and what is wrong with it."""
        if message.vital:
            return "vital", "input is vital"
        if size < INPUT_SIZE or size % 4:
            return "input_size", f"input_size is {size}, not {INPUT_SIZE}"
        if tick != ABSENT and not 0 <= tick <= MAX_TICK:
            return "intended_tick", f"intended_tick of input is {tick}, which is no tick"
        if -1 <= ack <= self.tick:
            return None
        return "ack_snapshot", f"ack_snapshot of input is {ack}, and the newest snapshot has tick {self.tick}"

    def _is_proof(self, inputs: int, since: int) -> bool:
        round_trip = int(self.conversation.reply_times.get("to_server", 0.0) / TICK_SECONDS)
        return inputs >= INPUTS_AS_PROOF and self.tick - since >= TICKS_AS_PROOF + round_trip


class ShortRequest(Serializable):
    """An `info` or `rcon_auth` without its last field, while the server has not answered it."""

    def __init__(self, packet: Packet, message: Message, field: str, answers: tuple[str, ...]) -> None:
        self.order, self.answers = message.order, answers
        consequence = f"the server has acknowledged frame {packet.frame} and not answered, "
        consequence += "for newer DDNet servers drop that"
        # The note stands on the later packet that proves the drop.
        self.note = IGNORED_BY_PEER.note(f"{message.name} ends before {field}", consequence)
        self.fault = Fault(packet, self.note)
        self.fault.name = message.name
        self.acknowledged: float | None = None

    def is_dropped(self, packet: Packet, is_last: bool) -> bool:
        now, ack = packet.time or 0.0, packet.header.get("ack")
        if packet.direction == "to_server":
            return is_last and self.acknowledged is not None
        if self.acknowledged is None and isinstance(ack, int) and distance(ack, self.order) >= 0:
            self.acknowledged = now
        if is_last or self.acknowledged is None:  # the server's close is an answer
            return False
        return now - self.acknowledged > SECONDS_UNTIL_RESENT
