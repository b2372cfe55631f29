"""The packets that a filter has matched so far."""

from array import array
from collections.abc import Sequence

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

    def among(self, packets: list[Packet], first_index: int) -> Sequence[int]:
        test = self._test
        try:
            return (
                [] if self.failure else [at for at, packet in enumerate(packets, first_index) if test(packet)]
            )
        except PatternTimeout as error:
            self.failure = str(error)
            return []

    def add(self, indexes: Sequence[int], examined: int) -> None:
        if not self.failure:
            self.indexes.extend(indexes)
            self.examined = examined
