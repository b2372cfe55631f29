"""What an observer has seen, and when."""

from typing import Any

from twdissect.common.compiled import Serializable
from twdissect.model.records import Packet


class Milestone(Serializable):
    def __init__(self, name: str, packet: Packet, detail: Any = None, sequence: int = 0) -> None:
        self.name: str = name  # of the classic packet, or of the phase
        self.frame: int = packet.frame
        self.time: float | None = packet.time
        self.detail: Any = detail  # the value that it turns on
        self.sequence: int = sequence  # the TCP sequence number of its first byte
