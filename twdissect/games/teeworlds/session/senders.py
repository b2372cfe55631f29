"""Tells who sent a pasted packet that holds no one-way message, from what each side has sent before."""

from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.games.teeworlds.layers.headers import NO_TOKEN
from twdissect.games.teeworlds.layers.kinds import V07
from twdissect.games.teeworlds.parse.detection import direction
from twdissect.games.teeworlds.session.sequence import distance
from twdissect.model.records import Direction, Packet

_OTHER: Final[dict[Direction, Direction]] = {"to_server": "to_client", "to_client": "to_server"}


class SenderEvidence(Serializable):
    def __init__(self) -> None:
        self.tokens: dict[Direction, str] = {}  # 0.7 alone has one for each way
        self.acks: dict[Direction, int] = {}
        self.sequences: dict[Direction, int] = {}  # of the newest vital chunk

    def direction_of(self, packet: Packet) -> Direction | None:
        """None if either side could have sent the packet, or neither. It learns from the others."""
        way = direction(packet)
        if way is None:
            ways = [each for each in _OTHER if self._has_token(packet, each)]
            if len(ways) != 1:
                ways = [each for each in _OTHER if self._has_numbers(packet, each)]
            if len(ways) != 1:
                return None
            way = ways[0]
        self._learn(packet, way)
        return way

    def _has_token(self, packet: Packet, way: Direction) -> bool:
        return way in self.tokens and self.tokens[way] == packet.header.get("token")

    def _has_numbers(self, packet: Packet, way: Direction) -> bool:
        """An ack never goes back, nor past the other side's chunks, and a new chunk has the next number."""
        ack = packet.header.get("ack")
        if ack is not None and (
            distance(ack, self.acks.get(way, ack)) < 0
            or distance(ack, self.sequences.get(_OTHER[way], ack)) > 0
        ):
            return False
        for message in packet.messages:
            if message.sequence is not None and not message.resend and way in self.sequences:
                return distance(message.sequence, self.sequences[way]) == 1
        return True

    def _learn(self, packet: Packet, way: Direction) -> None:
        token, ack = packet.header.get("token"), packet.header.get("ack")
        if packet.dialect == V07 and token is not None and token != NO_TOKEN:
            self.tokens.setdefault(way, token)
        if ack is not None:
            self.acks[way] = ack
        for message in packet.messages:
            if message.name in ("connect", "token") and "response_token" in message.fields:
                self.tokens[_OTHER[way]] = message.fields["response_token"]
            elif message.name == "connect_accept":
                self.acks, self.sequences = dict.fromkeys(_OTHER, 0), dict.fromkeys(_OTHER, 0)
            elif message.sequence is not None and (way not in self.sequences or not message.resend):
                self.sequences[way] = message.sequence
