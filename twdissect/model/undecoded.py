"""The fields of a message whose bytes are known to fit its layer. Few are ever asked for, so none is decoded
until then. The numbers that the observers need of every input and snapshot are at hand without that."""

import sys
from collections.abc import Callable, Sequence
from typing import Any, Final, final

from librt.vecs import vec
from mypy_extensions import i32, mypyc_attr

NO_NUMBERS: Final = vec[i32]()


@final
class FieldLabels:
    """What the undecoded messages of one layer share."""

    def __init__(
        self,
        decode: Callable[[bytes, int], tuple[dict[str, Any], int, Any]],
        labels: set[str],
        of_numbers: Sequence[str] = (),
        of_data: str = "",
    ) -> None:
        """A label among `of_numbers` is empty where JSON shows another value than the number."""
        self.decode, self.labels, self.of_data = decode, labels, of_data
        self.of_numbers = [sys.intern(label) for label in of_numbers]
        self.readers: dict[str, Callable[[bytes], object]] = {}  # of single fields, where that is quicker

    def index_of(self, label: str) -> int:
        """Among `of_numbers`, or -1. Compiled, a literal is interned too, and so is found by identity."""
        for index, each in enumerate(self.of_numbers):
            if each is label:
                return index
        return self.of_numbers.index(label) if label in self.of_numbers else -1


@final
@mypyc_attr(acyclic=True)
class UndecodedFields:
    def __init__(self, labels: FieldLabels, body: bytes, numbers: vec[i32], data_start: int) -> None:
        self.labels, self.body, self.numbers = labels, body, numbers
        self.data_start = data_start  # of a last field of bytes

    def decoded(self) -> dict[str, Any]:
        return self.labels.decode(self.body, 0)[0]
