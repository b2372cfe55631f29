"""The first pass over a capture, which fills the rows and the journal.

Checkpoints are spaced by the processor time that a block takes, since that is how long its replay keeps the
user waiting. Where many open flows make a checkpoint slow, the blocks grow with it, so that loading never
spends more than a fixed share of its time on them.
"""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, get_args

from twdissect.browser.store.journal import Journal, Step
from twdissect.browser.store.matches import Matches
from twdissect.browser.store.rows import PacketRow, RowStore
from twdissect.browser.store.tasks import RightOfWay, Task
from twdissect.capture.records import IDLE, Census, Datagram, Idle
from twdissect.common.errors import CaptureError
from twdissect.common.spill import SpillError
from twdissect.engine.batches import batches
from twdissect.engine.flow import Context
from twdissect.engine.table import FlowTable
from twdissect.engine.world import Observer, observer_class
from twdissect.model.records import Packet, Severity
from twdissect.model.settings import Settings
from twdissect.outputs.brief import Brief
from twdissect.outputs.look import ByConnection, Look, route

STEP = 128  # datagrams
STEP_BYTES = 12_000  # large datagrams make shorter steps, since a key may have to wait for one
BLOCK_SECONDS = 0.045
WORK_PER_CHECKPOINT = 5  # times what the last checkpoint took
LONG_BLOCK_SECONDS = 0.1  # past that, half as much work will do
MOST_BLOCK_PACKETS = 2048  # bounds the memory of a replayed block, unless checkpoints are slow
MOST_IDLE_OBSERVERS = 2048  # past that, the world of the idlest connection is forgotten
SILENCE_SECONDS = 2.0  # after which no flow holds a packet back, so that idling need not be recorded

_SEVERITIES: tuple[Severity, ...] = get_args(Severity)


class Capture(NamedTuple):
    """What to load, and how."""

    name: str
    datagrams: Iterable[Datagram | Idle]
    census: Census
    settings: Settings
    size: int | None = None  # in bytes; None for a source that is live
    time_format: str = "r"
    most: float = math.inf  # packets, or matches
    count_drops: Callable[[], int | None] = lambda: None  # the frames that the kernel had no room for


class Loader(Task):
    def __init__(self, capture: Capture, matches: Matches | None = None) -> None:
        """`matches` are those of a filter that is given from the start, which needs no pass of its own."""
        super().__init__()
        self.capture, self._matches = capture, matches
        self.has_begun = threading.Event()  # it has taken a step, or ended
        self.rows, self.journal, self.right_of_way = RowStore(), Journal(), RightOfWay()
        self.is_complete = False  # the source has ended, or `most` is reached
        self.steps = 0  # whose packets all have their rows
        self._table = FlowTable(Context(capture.settings, capture.census))
        self._brief = Brief(Look(0, True, capture.settings, None, dumps_hex=False))
        self._routes = ByConnection(route)
        self._observers: dict[int, Observer] = {}  # by connection; the idlest first
        self._observed: dict[int, Observer | None] = {}  # those of the open block
        self._block_start, self._block_first, self._checkpoint_seconds = -math.inf, 0, 0.0

    def end(self) -> None:
        super().end()
        self.has_begun.set()

    def run(self) -> None:
        last_datagram = -math.inf
        try:
            for batch in _steps(self.capture.datagrams):
                now = time.monotonic()
                if batch != [IDLE]:
                    last_datagram = now
                if now - last_datagram < SILENCE_SECONDS:
                    self._take(Step(batch, now))
                if self.is_cancelled or self.is_complete:
                    return
                if self.capture.size is not None:  # a live source would lose packets meanwhile
                    self.right_of_way.give_way()
        except SpillError:
            raise
        except CaptureError as error:  # what was whole before it is still shown
            self.error = error
        self._take(Step([], 0, is_last=True))
        self.is_complete = True

    def _take(self, step: Step) -> None:
        if self._is_block_full():
            self._open_block()
        self.journal.add_step(step)
        packets = step.play(self._table)
        matches, first = self._matches, len(self.rows)
        shown = matches.among(packets, first) if matches else range(first, first + len(packets))
        room = self.capture.most - (len(matches.indexes) if matches else first)
        if len(shown) >= room:
            shown = shown[: int(room)]
            del packets[shown[-1] + 1 - first :]
            self.is_complete = True
        self.rows.extend(list(self._rows(packets)))
        if matches:
            matches.add(shown, len(self.rows))
        self.steps += 1
        self.has_begun.set()

    def _is_block_full(self) -> bool:
        seconds = time.thread_time() - self._block_start
        work = WORK_PER_CHECKPOINT * self._checkpoint_seconds
        if seconds < min(work, max(LONG_BLOCK_SECONDS, work / 2)):
            return False
        return seconds >= BLOCK_SECONDS or len(self.rows) - self._block_first >= MOST_BLOCK_PACKETS

    def _open_block(self) -> None:
        start = time.thread_time()
        self.journal.open_block(self._table, len(self.rows))
        for connection in list(self._observers)[: -max(MOST_IDLE_OBSERVERS, len(self._observed))]:
            del self._observers[connection]
        self._observed = {}
        self._block_start, self._block_first = time.thread_time(), len(self.rows)
        self._checkpoint_seconds = self._block_start - start

    def _rows(self, packets: list[Packet]) -> Iterator[PacketRow]:
        observed, summaries = self._observed, self._brief.summaries(packets)
        for packet, way, summary in zip(packets, self._routes.of(packets), summaries, strict=True):
            connection = packet.connection
            observer = observed[connection] if connection in observed else self._observer(packet)
            if observer:
                observer.see(packet)
            yield PacketRow(
                packet.frame,
                packet.time,
                connection,
                packet.direction,
                way,
                packet.dialect,
                packet.length,
                summary,
                _worst(packet) if packet.notes else None,
            )

    def _observer(self, packet: Packet) -> Observer | None:
        """For a connection's first packet in a block."""
        make = observer_class(packet.dialect)
        observer = self._observers.pop(packet.connection, None) or (make() if make else None)
        self._observed[packet.connection] = observer
        if observer:
            self.journal.add_observer(packet.connection, observer)
            self._observers[packet.connection] = observer
        return observer


def _steps(datagrams: Iterable[Datagram | Idle]) -> Iterator[list[Datagram | Idle]]:
    for batch in filter(None, batches(datagrams, STEP)):
        parts = 1 + sum([len(each.payload) for each in batch if each is not IDLE]) // STEP_BYTES
        size = math.ceil(len(batch) / parts)
        yield from (batch[at : at + size] for at in range(0, len(batch), size))


def _worst(packet: Packet) -> Severity:
    return max((note.severity for note in packet.notes), key=_SEVERITIES.index)
