"""Saves the state of a run between two datagrams, and restores it to dissect on from there.

The state is pickled. What is the same throughout a run, such as layers, compiled decoders and settings, is
only referred to. So a checkpoint is good only for the `Checkpoints` that made it.

Most flows of a long capture are idle, and are never fed again. So a checkpoint has only an idle flow's place
in the temporary file of a `FlowCache`, and the flow is written there only before it changes, or when memory
is short. A flow may therefore share nothing that changes with another flow, except through their `Context`.
"""

import io
import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from types import FunctionType
from typing import Any

from twdissect.capture.records import CaptureCounters, Datagram, IcmpError
from twdissect.common.compiled import RunConstant
from twdissect.common.spill import Spill
from twdissect.engine.conversation import Conversation
from twdissect.engine.flow import Context, Flow
from twdissect.engine.table import FlowTable
from twdissect.model.records import Packet
from twdissect.model.settings import Settings

IDLE_BYTES_IN_MEMORY = 12_000_000

_CONSTANT_TYPES = (type, FunctionType, RunConstant, Settings)

ById = dict[int, object]  # the objects that a pickle only refers to


class Checkpoints:
    def __init__(self) -> None:
        self._constants: ById = {}

    def save(self, state: object) -> bytes:
        return _Pickler(self._constants).dumps(state)

    def restore(self, checkpoint: bytes) -> Any:
        """A copy. A restored table has counters of its own, and reports no connections."""
        return _Unpickler(checkpoint, self._constants).load()


class FlowCache(RunConstant):
    """Serves one table, and its checkpoints in any thread. These must not be fed further than the table."""

    def __init__(self, context: Context) -> None:
        self._constants: ById = {}
        self._flows, self._places = Spill(), count()
        self.shared: ById = {id(context): context, id(context.counters): context.counters}
        self.reports_connections = context.on_connection is not None  # their listener holds them too
        self._shared_types = Context, CaptureCounters, *([Conversation] if self.reports_connections else [])

    def park_idle(self, table: FlowTable, for_checkpoint: bool = False) -> None:
        """The flows that are new or unused since the last call, unless they hold packets back."""
        room = 0 if self.reports_connections else IDLE_BYTES_IN_MEMORY  # the reports need that memory
        for entry in reversed(table.entries()):
            flow = entry.flow
            if flow.held:
                continue
            if not isinstance(flow, _CachedFlow):
                flow = entry.flow = _CachedFlow(self, self.shared, flow)
            if flow.loaded is not None and not flow.was_used:
                room -= entry.size
                if flow.place is None and (for_checkpoint or room < 0):
                    flow.park(flow.loaded, next(self._places))
                if room < 0:
                    flow.evict()
            flow.was_used = False

    def store(self, place: int, flow: Flow) -> ById:
        """Returns the objects that the flow shares."""
        pickler = _Pickler(self._constants, *self._shared_types)
        self._flows[place] = pickler.dumps(flow)
        return pickler.shared if self.reports_connections else self.shared

    def load(self, place: int, shared: ById) -> Flow:
        flow: Flow = _Unpickler(self._flows[place], self._constants | shared).load()
        return flow


@dataclass(slots=True, eq=False)
class _CachedFlow(Flow):
    """Stands for a flow. While that is parked, it has a `place`, and is there unless it is still `loaded`."""

    cache: FlowCache
    shared: ById
    loaded: Flow | None
    place: int | None = None
    was_game: bool = False  # these three as it was parked
    bytes_when_loaded: int = 0
    skips_end: bool = False
    has_forgotten: bool = False  # more than the flow in the file has
    was_used: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        """A checkpoint may hold thousands, and a dict for each would be slow."""
        if self.place is None:
            return _CachedFlow, (self.cache, self.shared, self.loaded)
        parked = self.place, self.was_game, self.bytes_when_loaded, self.skips_end, self.has_forgotten
        return _CachedFlow, (self.cache, self.shared, None, *parked)

    def park(self, flow: Flow, place: int) -> None:
        self.place, self.was_game, self.bytes_when_loaded = place, flow.is_game, flow.state_bytes
        self.skips_end = flow.ends_silently and not self.cache.reports_connections

    def evict(self) -> None:
        if self.place is not None and self.loaded is not None:
            self.shared, self.loaded = self.cache.store(self.place, self.loaded), None

    @property
    def held(self) -> int | None:
        return None if self.loaded is None else self.loaded.held

    @property
    def is_game(self) -> bool:
        return self.was_game if self.loaded is None else self.loaded.is_game

    @property
    def state_bytes(self) -> int:
        return self.bytes_when_loaded if self.loaded is None else self.loaded.state_bytes

    def feed(self, datagram: Datagram, forward: bool) -> Sequence[Packet]:
        return self._use().feed(datagram, forward)

    def take_icmp_error(self, error: IcmpError, forward: bool) -> bool:
        return self._use().take_icmp_error(error, forward)

    def forget(self) -> Sequence[Packet]:
        """The table asks this of thousands of flows at once, so a parked flow does not stay in memory."""
        if self.place is None:
            return self._use().forget()
        if self.has_forgotten:
            return ()
        self.evict()
        flow = self.cache.load(self.place, self.shared)
        packets = flow.forget()
        self.park(flow, self.place)
        self.has_forgotten = True
        return packets

    def mark_forgotten(self, quiet: float) -> None:
        if not self.skips_end:
            self._use().mark_forgotten(quiet)

    def release(self) -> Sequence[Packet]:
        return self._use().release()

    def finish(self) -> Sequence[Packet]:
        packets = () if self.skips_end else self._use().finish()
        self.loaded = None  # or the end of a capture would have all flows in memory
        return packets

    def _use(self) -> Flow:
        flow = self.loaded
        if self.place is not None:
            self.evict()  # as a checkpoint knows it
            flow = self.loaded = flow or self.cache.load(self.place, self.shared)
            if self.has_forgotten:
                flow.forget()
            self.place, self.skips_end, self.has_forgotten = None, False, False
        assert flow is not None
        self.was_used = True
        return flow


def _by_id(key: int) -> object:
    raise pickle.UnpicklingError("a pickle is loaded by the Checkpoints or the FlowCache that made it")


class _Pickler(pickle.Pickler):
    """Writes references with `reducer_override`: `persistent_id` would be called for every number, too."""

    def __init__(self, constants: ById, *shared_types: type) -> None:
        self._file = io.BytesIO()
        super().__init__(self._file, pickle.HIGHEST_PROTOCOL)
        self._constants, self._shared_types = constants, shared_types
        self.shared: ById = {}

    def dumps(self, state: object) -> bytes:
        self.dump(state)
        return self._file.getvalue()

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, _CONSTANT_TYPES) and value is not _by_id:
            self._constants[id(value)] = value
        elif isinstance(value, self._shared_types):
            self.shared[id(value)] = value
        else:
            return (CaptureCounters, ()) if isinstance(value, CaptureCounters) else NotImplemented
        return _by_id, (id(value),)


class _Unpickler(pickle.Unpickler):
    def __init__(self, pickled: bytes, by_id: ById) -> None:
        super().__init__(io.BytesIO(pickled))
        self._by_id = by_id

    def find_class(self, module: str, name: str) -> Any:
        return self._by_id.__getitem__ if module == __name__ else super().find_class(module, name)
