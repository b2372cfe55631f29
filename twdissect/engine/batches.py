"""Groups an iterator into batches. A stage that takes many at a time stays in the processor's cache."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, takewhile
from operator import is_not
from typing import Any, TypeVar

from twdissect.capture.records import IDLE, Idle
from twdissect.model.records import Packet

T = TypeVar("T")
Batch = Sequence[Packet | Idle]  # `IDLE` can only be its last

_END: Any = object()
_is_not_idle = partial(is_not, IDLE)


def batches(source: Iterable[T | Idle], size: int) -> Iterator[list[T | Idle]]:
    """Reads ahead, but never waits for a live source to do so. What came before an error comes first."""
    remaining = chain(source, [_END])
    while True:
        batch: list[T | Idle] = []
        try:
            batch += islice(takewhile(_is_not_idle, remaining), size)
        except Exception:
            yield batch
            raise
        if batch and batch[-1] is _END:
            break
        yield batch if len(batch) == size else [*batch, IDLE]
    if len(batch) > 1:
        yield batch[:-1]
