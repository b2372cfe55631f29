"""The packets that a filter has matched so far."""

from array import array

from twdissect.common.errors import PatternTimeout
from twdissect.filter import Filter
from twdissect.model.records import Packet


class Matches:
    """One thread adds to it, and any may read."""

    def __init__(self, expression: str, compiled: Filter) -> None:
        self.expression, self._test, self.advice = expression, compiled.matches, compiled.advice
        self.indexes = array("Q")
        self.examined = 0  # packets
        self.failure = ""  # why it examines no more

    def among(self, packets: list[Packet]) -> list[int]:
        """The indexes of those that match, given the packets that come next."""
        try:
            if not self.failure:
                return [index for index, packet in enumerate(packets, self.examined) if self._test(packet)]
        except PatternTimeout as error:
            self.failure = str(error)
        return []

    def add(self, indexes: list[int], packet_count: int) -> None:
        if not self.failure:
            self.indexes.extend(indexes)
            self.examined += packet_count
