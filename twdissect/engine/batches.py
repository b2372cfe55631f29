"""Groups datagrams into batches. A stage that takes many at a time stays in the processor's cache."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Final

from twdissect.capture.records import IDLE, Datagram, Idle
from twdissect.model.records import Packet

MAX_BATCH_BYTES: Final = 512 * 1024  # of payload

Batch = Sequence[Packet | Idle]  # `IDLE` can only be its last


def batches(
    source: Iterable[Datagram | Idle], size: int, max_bytes: int = MAX_BATCH_BYTES
) -> Iterator[list[Datagram | Idle]]:
    """Reads ahead, but never waits for a live source to do so. What came before an error comes first."""
    batch: list[Datagram | Idle] = []
    room = max_bytes
    try:
        for datagram in source:
            batch.append(datagram)
            room = 0 if datagram is IDLE else room - len(datagram.payload)
            if room <= 0 or len(batch) == size:
                yield batch
                batch, room = [], max_bytes
    except Exception:
        yield batch
        raise
    if batch:
        yield batch
