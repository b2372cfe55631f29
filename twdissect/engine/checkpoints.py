"""Saves the state of a run between two datagrams, and restores it to dissect on from there.

The state is pickled. What is the same throughout a run, such as layers, compiled decoders and settings, is
only referred to. So a checkpoint is good only for the `Checkpoints` that made it.

Most flows of a long capture are at rest. One that has not changed since the last checkpoint is pickled once
more, alone, onto a shelf. Later checkpoints only name its place there, and a restored table takes it down
when it needs it. So a flow may share nothing that changes with another, except through their `Context`.
"""

import dataclasses
import io
import pickle
from collections.abc import Callable
from functools import cached_property
from types import FunctionType
from typing import Any, NamedTuple, Protocol

from twdissect.capture.records import Census
from twdissect.common.compiled import replace
from twdissect.engine.flow import Context, RunConstant
from twdissect.engine.limits import FlowEntry
from twdissect.model.settings import Settings

_REFERRED_TO = (type, FunctionType, RunConstant, Settings)


class Shelf(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> bytes: ...
    def append(self, record: bytes, /) -> None: ...


class _Sighting(NamedTuple):
    """An entry of the table, as the last checkpoint found it."""

    version: tuple[int, int]
    reduced: Any = NotImplemented  # how to pickle it, once its flow is on the shelf


class Checkpoints(RunConstant):
    def __init__(self, shelf: Shelf | None = None) -> None:
        self.shelf: Shelf = list[bytes]() if shelf is None else shelf
        self.constants: dict[int, object] = {}  # by their `id`
        self._sightings: dict[FlowEntry, _Sighting] = {}

    def save(self, state: object) -> bytes:
        """`state` is a `FlowTable`, or anything that holds one."""
        file = io.BytesIO()
        pickler = _TablePickler(file, self, self._sightings)
        pickler.dump(state)
        self._sightings = pickler.sightings
        return file.getvalue()

    def restore(self, checkpoint: bytes) -> Any:
        """A copy, whose table counts into a new census and reports no connections."""
        return _Unpickler(checkpoint, self).load()


class _ShelvedFlow:
    """Stands for a flow. What the table asks of all flows, it answers without taking its own down."""

    def __init__(self, checkpoints: Checkpoints, place: int, is_game: bool, context: Context | None) -> None:
        self._checkpoints, self._place, self._was_game, self._context = checkpoints, place, is_game, context

    @cached_property
    def _flow(self) -> Any:
        return _Unpickler(self._checkpoints.shelf[self._place], self._checkpoints, self._context).load()

    @property
    def is_game(self) -> bool:
        return bool(self._flow.is_game) if "_flow" in vars(self) else self._was_game

    def __getattr__(self, name: str) -> Any:
        return getattr(self._flow, name)

    def __reduce__(self) -> Any:
        return _itself, (self._flow,)


def _resting_entry(outline: bytes, *shelved: Any) -> FlowEntry:
    entry: FlowEntry = pickle.loads(outline)
    entry.flow = _ShelvedFlow(*shelved)
    return entry


def _itself(value: object) -> object:
    return value


def _constant(key: int) -> object:
    raise pickle.UnpicklingError("a checkpoint is restored by the Checkpoints that saved it")


def _own_context() -> Context:
    raise pickle.UnpicklingError("a shelved flow is restored into its table")


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, checkpoints: Checkpoints) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.checkpoints = checkpoints

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, _REFERRED_TO):
            if value is _constant or value is _own_context:
                return NotImplemented
            self.checkpoints.constants[id(value)] = value
            return _constant, (id(value),)
        if isinstance(value, (Census, Context, FlowEntry)):
            return (Census, ()) if isinstance(value, Census) else self.reduce_part(value)
        return NotImplemented

    def reduce_part(self, part: Context | FlowEntry) -> Any:
        raise NotImplementedError


class _TablePickler(_Pickler):
    def __init__(
        self, file: io.BytesIO, checkpoints: Checkpoints, before: dict[FlowEntry, _Sighting]
    ) -> None:
        super().__init__(file, checkpoints)
        self._before = before
        self.sightings: dict[FlowEntry, _Sighting] = {}

    def reduce_part(self, part: Context | FlowEntry) -> Any:
        if isinstance(part, Context):
            return NotImplemented
        version, sighting = (part.datagrams, part.size), self._before.get(part)
        if sighting is None or sighting.version != version:
            sighting = _Sighting(version)
        elif sighting.reduced is NotImplemented and not part.flow.held:  # a release would change it unfed
            sighting = _Sighting(version, self._shelve(part))
        self.sightings[part] = sighting
        return sighting.reduced

    def _shelve(self, entry: FlowEntry) -> Any:
        file, shelf = io.BytesIO(), self.checkpoints.shelf
        pickler = _FlowPickler(file, self.checkpoints)
        pickler.dump(entry.flow)
        shelf.append(file.getvalue())
        # The table only asks when the latest datagram came.
        latest = replace(entry.latest, payload=b"")
        outline = pickle.dumps(dataclasses.replace(entry, flow=None, latest=latest))  # type: ignore[arg-type]
        return _resting_entry, (
            outline,
            self.checkpoints,
            len(shelf) - 1,
            entry.flow.is_game,
            pickler.context,
        )


class _FlowPickler(_Pickler):
    context: Context | None = None

    def reduce_part(self, part: Context | FlowEntry) -> Any:
        if isinstance(part, FlowEntry):
            return NotImplemented
        self.context = part
        return _own_context, ()


class _Unpickler(pickle.Unpickler):
    def __init__(self, pickled: bytes, checkpoints: Checkpoints, context: Context | None = None) -> None:
        super().__init__(io.BytesIO(pickled))
        self._stand_ins: dict[str, Callable[..., Any]] = {
            _constant.__name__: checkpoints.constants.__getitem__,
            _own_context.__name__: lambda: context,
        }

    def find_class(self, module: str, name: str) -> Callable[..., Any]:
        found: Callable[..., Any] = (
            self._stand_ins[name] if module == __name__ else super().find_class(module, name)
        )
        return found
