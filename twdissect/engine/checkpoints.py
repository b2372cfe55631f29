"""Saves the state of a run between two datagrams, and restores it to dissect on from there.

The state is pickled. What is the same throughout a run, such as layers, compiled decoders and settings, is
only referred to. So a checkpoint is good only for the `Checkpoints` that made it.

Most flows of a long capture are idle. A `FlowCache` moves each idle flow to a temporary file, so that neither
memory nor a checkpoint holds more of that flow than its place there. A flow may therefore share nothing that
changes with another flow, except through their `Context`.
"""

import io
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from twdissect.capture.records import CaptureCounters, Datagram, IcmpError
from twdissect.common.compiled import RunConstant
from twdissect.common.spill import Spill
from twdissect.engine.flow import Context, Flow
from twdissect.engine.table import FlowTable
from twdissect.model.records import Packet
from twdissect.model.settings import Settings

_CONSTANT_TYPES = (type, FunctionType, RunConstant, Settings)

Stored = tuple[int, tuple[object, ...]]  # a flow's place in the file, and the objects that it shares


class Checkpoints:
    def __init__(self) -> None:
        self._constants: dict[int, object] = {}  # by their `id`

    def save(self, state: object) -> bytes:
        return _Pickler(self._constants).dumps(state)

    def restore(self, checkpoint: bytes) -> Any:
        """A copy. A restored table has counters of its own, and reports no connections."""
        return _Unpickler(checkpoint, self._constants).load()


class FlowCache(RunConstant):
    """One thread evicts flows, and any thread may load them."""

    def __init__(self, *shared_types: type) -> None:
        """Objects of `shared_types` stay in memory, for a caller who holds them too."""
        self._shared_types = (Context, CaptureCounters, *shared_types)
        self._constants: dict[int, object] = {}
        self._flows = Spill()

    def evict_idle(self, table: FlowTable) -> None:
        """Evicts the flows that are new or unused since the last call, unless they hold packets back."""
        for entry in table.entries():
            flow = entry.flow
            if flow.held:
                continue
            if not isinstance(flow, _CachedFlow):
                flow = entry.flow = _CachedFlow(self, flow)
            if flow.loaded is not None and not flow.was_used:
                flow.evict(flow.loaded)
            flow.was_used = False

    def store(self, flow: Flow) -> Stored:
        pickler = _Pickler(self._constants, self._shared_types)
        self._flows.append(pickler.dumps(flow))
        return len(self._flows) - 1, tuple(pickler.shared)

    def load(self, place: int, shared: Sequence[object]) -> Flow:
        flow: Flow = _Unpickler(self._flows[place], self._constants, shared).load()
        return flow


@dataclass(slots=True, eq=False)
class _CachedFlow(Flow):
    """Stands for a flow, and loads the flow only when there is work for it."""

    cache: FlowCache
    loaded: Flow | None
    stored: Stored = 0, ()
    was_game: bool = False  # when it was evicted
    bytes_when_loaded: int = 0
    has_forgotten: bool = False  # more than the flow in the file has
    was_used: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        """A checkpoint may hold thousands, and a dict for each would be slow."""
        evicted = self.stored, self.was_game, self.bytes_when_loaded, self.has_forgotten
        return _CachedFlow, (self.cache, self.loaded, *evicted)

    def evict(self, flow: Flow) -> None:
        self.stored, self.was_game, self.bytes_when_loaded = (
            self.cache.store(flow),
            flow.is_game,
            flow.state_bytes,
        )
        self.loaded, self.has_forgotten = None, False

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
        """The table asks this of thousands of flows at once, so an evicted flow does not stay in memory."""
        if self.loaded is not None:
            return self.loaded.forget()
        if self.has_forgotten:
            return ()
        flow = self.cache.load(*self.stored)
        packets = flow.forget()
        self.was_game, self.bytes_when_loaded, self.has_forgotten = flow.is_game, flow.state_bytes, True
        return packets

    def mark_forgotten(self, quiet: float) -> None:
        self._use().mark_forgotten(quiet)

    def release(self) -> Sequence[Packet]:
        return self._use().release()

    def finish(self) -> Sequence[Packet]:
        flow, self.loaded = self._use(), None  # or the end of a capture would have all flows in memory
        return flow.finish()

    def _use(self) -> Flow:
        if self.loaded is None:
            self.loaded = self.cache.load(*self.stored)
            if self.has_forgotten:
                self.loaded.forget()
        self.was_used = True
        return self.loaded


def _constant(key: int) -> object:
    raise pickle.UnpicklingError("a checkpoint is restored by the Checkpoints that saved it")


def _shared(index: int) -> object:
    raise pickle.UnpicklingError("a flow is loaded by the FlowCache that evicted it")


class _Pickler(pickle.Pickler):
    """Writes references with `reducer_override`: `persistent_id` would be called for every number, too."""

    def __init__(self, constants: dict[int, object], shared_types: tuple[type, ...] = ()) -> None:
        self._file = io.BytesIO()
        super().__init__(self._file, pickle.HIGHEST_PROTOCOL)
        self._constants, self._shared_types = constants, shared_types
        self.shared: list[object] = []

    def dumps(self, state: object) -> bytes:
        self.dump(state)
        return self._file.getvalue()

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, _CONSTANT_TYPES):
            if value is _constant or value is _shared:
                return NotImplemented
            self._constants[id(value)] = value
            return _constant, (id(value),)
        if isinstance(value, self._shared_types):
            self.shared.append(value)
            return _shared, (len(self.shared) - 1,)
        return (CaptureCounters, ()) if isinstance(value, CaptureCounters) else NotImplemented


class _Unpickler(pickle.Unpickler):
    def __init__(self, pickled: bytes, constants: dict[int, object], shared: Sequence[object] = ()) -> None:
        super().__init__(io.BytesIO(pickled))
        self._look_ups: dict[str, Callable[[int], object]] = {
            _constant.__name__: constants.__getitem__,
            _shared.__name__: shared.__getitem__,
        }

    def find_class(self, module: str, name: str) -> Any:
        return self._look_ups[name] if module == __name__ else super().find_class(module, name)
