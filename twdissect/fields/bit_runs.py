"""Where a field's bits lie in a big-endian word."""

from itertools import groupby
from typing import final

from twdissect.common.compiled import Serializable


@final
class BitRun(Serializable):
    """Adjacent bits of a field: `word >> shift & mask`, moved up by `place` in the value."""

    def __init__(self, shift: int, mask: int, place: int) -> None:
        self.shift, self.mask, self.place = shift, mask, place


@final
class BitRuns(Serializable):
    """The runs of `x` in the picture of a `Bits` field."""

    def __init__(self, picture: str, overlap: int) -> None:
        self.word_size = len(picture) // 8
        self.runs: list[BitRun] = []  # from the lowest
        shift = place = 0
        for mark, group in groupby(picture[::-1]):
            length = len(list(group))
            if mark == "x":
                self.runs.append(BitRun(shift, (1 << length) - 1, place - overlap if self.runs else place))
                place += length
            shift += length

    def read(self, data: bytes, position: int) -> int:
        """Raises `IndexError` if the bytes end inside the word."""
        word = value = 0
        for index in range(position, position + self.word_size):
            word = word << 8 | data[index]
        for run in self.runs:
            value |= (word >> run.shift & run.mask) << run.place
        return value
