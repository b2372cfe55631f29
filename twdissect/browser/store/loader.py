"""The first pass over a capture, which fills the rows, the journal and the worlds.

Checkpoints are spaced by the processor time that a block takes, since that is how long its replay keeps the
user waiting. Where many open flows make a checkpoint slow, the blocks grow with it, so that loading never
spends more than a fixed share of its time on them.
"""

import math
import time

from twdissect.browser.inputs import Capture
from twdissect.browser.store.jobs import Background, Job
from twdissect.browser.store.journal import Journal, Step, play
from twdissect.browser.store.matches import Matches
from twdissect.browser.store.rows import RowStore
from twdissect.browser.store.worlds import Worlds
from twdissect.capture.records import IDLE
from twdissect.common.errors import CaptureError
from twdissect.common.spill import SpillError
from twdissect.engine.batches import batches
from twdissect.engine.checkpoints import FlowCache
from twdissect.engine.flow import Context
from twdissect.engine.table import FlowTable
from twdissect.model.records import Packet

STEP = 256  # datagrams
STEP_BYTES = 24_000  # large datagrams make shorter steps, since a key may have to wait for one
BLOCK_SECONDS = 0.09
WORK_PER_CHECKPOINT = 3  # times what the last checkpoint took
SILENCE_SECONDS = 2.0  # after which no flow holds a packet back, so that idling need not be recorded


class Loader(Job):
    def __init__(self, capture: Capture, matches: Matches | None) -> None:
        """`matches` are those of a filter that is given from the start, which needs no pass of its own."""
        super().__init__(Background())
        self.capture, self._matches = capture, matches
        self.rows, self.journal, self.worlds = RowStore(capture.settings), Journal(), Worlds(capture.maps)
        self.is_complete = False  # the source has ended, or -c is reached
        self.steps = 0  # whose packets all have their rows
        self._table = FlowTable(Context(capture.settings, capture.counters))
        self._idle_flows = FlowCache(self._table.context)
        self._block_end = -math.inf  # on the clock of this thread's processor time

    def work(self) -> None:
        last_datagram = -math.inf
        try:
            for batch in filter(None, batches(self.capture.datagrams, STEP, STEP_BYTES)):
                now = time.monotonic()
                if batch[0] is not IDLE:
                    last_datagram = now
                if now - last_datagram < SILENCE_SECONDS:
                    self._take((batch, now))
                if self.is_cancelled or self.is_complete:
                    return
                if self.capture.size is None:  # a live source would lose packets in a pause
                    self.background.on_progress()
                else:
                    self.pause()
        except SpillError:
            raise
        except CaptureError as error:  # what was whole before it is still shown
            self.background.errors.append(error)
        self._take((None, 0.0))
        self.is_complete = True

    def _take(self, step: Step) -> None:
        if time.thread_time() >= self._block_end:
            self._open_block()
        self.journal.add_step(step)
        for packets in play(step, self._table):
            self._add(packets)
            if self.is_complete or self.is_cancelled:
                break
        self.steps += 1

    def _add(self, packets: list[Packet]) -> None:
        first, matches = len(self.rows), self._matches
        shown = matches.among(packets) if matches else [*range(first, first + len(packets))]
        room = self.capture.most - (len(matches.indexes) if matches else first)
        if len(shown) >= room:
            del shown[int(room) :], packets[shown[-1] + 1 - first :]
            self.is_complete = True
        self.worlds.see(packets)
        self.rows.extend(packets)
        if matches:  # only now, since the screen takes each match to have its row
            matches.add(shown, len(packets))

    def _open_block(self) -> None:
        if self.steps:
            self.worlds.close_block()
        self._idle_flows.park_idle(self._table, for_checkpoint=True)
        start = time.thread_time()  # only now, since longer blocks would not park fewer flows
        self.journal.open_block(self._table, len(self.rows))
        now = time.thread_time()
        self._block_end = now + max(BLOCK_SECONDS, WORK_PER_CHECKPOINT * (now - start))
