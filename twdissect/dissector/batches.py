"""Groups an iterator into batches. A stage that takes many at a time stays in the processor's cache."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

from twdissect.capture.records import IDLE, Idle

T = TypeVar("T")


def batches(source: Iterable[T | Idle], size: int) -> Iterator[list[T | Idle]]:
    """Reads ahead, but never waits for a live source to do so. What came before an error comes first."""
    remaining = iter(source)
    while True:
        batch: list[T | Idle] = []
        try:
            for each in islice(remaining, size):
                batch.append(each)
                if each is IDLE:
                    break
        except Exception:
            yield batch
            raise
        if not batch:
            return
        yield batch
