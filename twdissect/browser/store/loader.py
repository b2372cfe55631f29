"""The first pass over a capture, which fills the rows and the journal.

Checkpoints are spaced by the processor time that a block takes, since that is how long its replay keeps the
user waiting. Where many open flows make a checkpoint slow, the blocks grow with it, so that loading never
spends more than a fixed share of its time on them.
"""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from typing import NamedTuple, get_args

from twdissect.browser.store.jobs import UiPriority, in_thread
from twdissect.browser.store.journal import Journal, Step
from twdissect.browser.store.maps import Maps
from twdissect.browser.store.matches import Matches
from twdissect.browser.store.rows import PacketRow, RowStore
from twdissect.browser.store.worlds import Worlds
from twdissect.capture.records import IDLE, CaptureCounters, Datagram, Idle
from twdissect.common.errors import CaptureError
from twdissect.common.spill import SpillError
from twdissect.engine.batches import batches
from twdissect.engine.flow import Context
from twdissect.engine.recorder import DemoMap
from twdissect.engine.table import FlowTable
from twdissect.model.records import Packet, Severity
from twdissect.model.settings import Settings
from twdissect.outputs.brief import Brief
from twdissect.outputs.rendering import ByConnection, RenderOptions, route

STEP = 128  # datagrams
STEP_BYTES = 12_000  # large datagrams make shorter steps, since a key may have to wait for one
BLOCK_SECONDS = 0.045
WORK_PER_CHECKPOINT = 5  # times what the last checkpoint took
LONG_BLOCK_SECONDS = 0.1  # past that, half as much work will do
MOST_BLOCK_PACKETS = 2048  # unless checkpoints are slow
SILENCE_SECONDS = 2.0  # after which no flow holds a packet back, so that idling need not be recorded

_SEVERITIES: tuple[Severity, ...] = get_args(Severity)


class Capture(NamedTuple):
    """What to load, and how."""

    name: str
    datagrams: Iterable[Datagram | Idle]
    counters: CaptureCounters
    settings: Settings
    size: int | None = None  # in bytes; None for a source that is live
    time_format: str = "r"
    most: float = math.inf  # packets, or matches
    count_drops: Callable[[], int | None] = lambda: None  # the frames that the kernel had no room for
    maps: Sequence[DemoMap] = ()  # of --map


class Loader:
    def __init__(self, capture: Capture, matches: Matches | None = None) -> None:
        """`matches` are those of a filter that is given from the start, which needs no pass of its own."""
        self.capture, self._matches = capture, matches
        self.rows, self.journal, self.ui_priority = (
            RowStore(),
            Journal(Worlds(Maps(capture.maps))),
            UiPriority(),
        )
        self.on_progress: Callable[[], None] = lambda: None  # called in the loader's thread
        self.is_cancelled = self.is_done = False
        self.is_complete = False  # the source has ended, or `most` is reached
        self.error: Exception | None = None  # what ended the loading early
        self.steps = 0  # whose packets all have their rows
        self._progress = threading.Condition()
        self._brief = Brief(RenderOptions(0, True, capture.settings, None, dumps_hex=False))
        self._routes = ByConnection(route)
        self._block_start, self._block_first, self._checkpoint_seconds = -math.inf, 0, 0.0

    def start(self) -> Future[None]:
        return in_thread(self._run)

    def wait_for_step(self, number: int, seconds: float) -> None:
        """Returns early if the loading ends."""
        with self._progress:
            self._progress.wait_for(lambda: self.steps > number or self.is_done, seconds)

    def _run(self) -> None:
        try:
            self._load(FlowTable(Context(self.capture.settings, self.capture.counters)))
        except Exception as error:
            self.error = error
        self.is_done = True
        self._announce_progress()

    def _announce_progress(self) -> None:
        with self._progress:
            self._progress.notify_all()
        self.on_progress()

    def _load(self, table: FlowTable) -> None:
        last_datagram = -math.inf
        try:
            for batch in _steps(self.capture.datagrams):
                now = time.monotonic()
                if batch != [IDLE]:
                    last_datagram = now
                if now - last_datagram < SILENCE_SECONDS:
                    self._take(Step(batch, now), table)
                if self.is_cancelled or self.is_complete:
                    return
                self._announce_progress()
                if self.capture.size is not None:  # a live source would lose packets meanwhile
                    self.ui_priority.wait()
        except SpillError:
            raise
        except CaptureError as error:  # what was whole before it is still shown
            self.error = error
        self._take(Step([], 0, is_last=True), table)
        self.is_complete = True

    def _take(self, step: Step, table: FlowTable) -> None:
        if self._is_block_full():
            self._open_block(table)
        self.journal.add_step(step)
        for packets in step.play(table):
            self._add(packets)
            if self.is_complete or self.is_cancelled:
                break
        self.steps += 1

    def _add(self, packets: list[Packet]) -> None:
        matches, first = self._matches, len(self.rows)
        shown = matches.among(packets, first) if matches else range(first, first + len(packets))
        room = self.capture.most - (len(matches.indexes) if matches else first)
        if len(shown) >= room:
            shown = shown[: int(room)]
            del packets[shown[-1] + 1 - first :]
            self.is_complete = True
        self.journal.worlds.see(packets)
        self.rows.extend(list(self._rows(packets)))
        if matches:
            matches.add(shown, len(self.rows))
        self.on_progress()

    def _is_block_full(self) -> bool:
        seconds = time.thread_time() - self._block_start
        work = WORK_PER_CHECKPOINT * self._checkpoint_seconds
        if seconds < min(work, max(LONG_BLOCK_SECONDS, work / 2)):
            return False
        return seconds >= BLOCK_SECONDS or len(self.rows) - self._block_first >= MOST_BLOCK_PACKETS

    def _open_block(self, table: FlowTable) -> None:
        if self.steps:
            self.journal.worlds.close_block()
        self.journal.flows.evict_idle(table)
        start = time.thread_time()  # only now, since longer blocks would not evict fewer flows
        self.journal.open_block(table, len(self.rows))
        self._block_start, self._block_first = time.thread_time(), len(self.rows)
        self._checkpoint_seconds = self._block_start - start

    def _rows(self, packets: list[Packet]) -> Iterator[PacketRow]:
        summaries = self._brief.summaries(packets)
        for packet, way, summary in zip(packets, self._routes.of(packets), summaries, strict=True):
            yield PacketRow(
                packet.frame,
                packet.time,
                packet.connection,
                packet.direction,
                way,
                packet.dialect,
                packet.length,
                summary,
                _worst(packet) if packet.notes else None,
                packet.player,
                bool(packet.notes) and any(note.code == "stall" for note in packet.notes),
            )


def _steps(datagrams: Iterable[Datagram | Idle]) -> Iterator[list[Datagram | Idle]]:
    for batch in filter(None, batches(datagrams, STEP)):
        parts = 1 + sum([len(each.payload) for each in batch if each is not IDLE]) // STEP_BYTES
        size = math.ceil(len(batch) / parts)
        yield from (batch[at : at + size] for at in range(0, len(batch), size))


def _worst(packet: Packet) -> Severity:
    return max((note.severity for note in packet.notes), key=_SEVERITIES.index)
