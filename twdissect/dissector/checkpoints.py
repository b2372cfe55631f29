"""Saves the state of a run between two datagrams, and restores it to dissect on from there.

The state is pickled. What is the same throughout a run, such as layers, compiled decoders and settings, is
only referred to. So a checkpoint is good only for the `Checkpoints` that made it.
"""

import io
import pickle
from collections.abc import Callable
from types import FunctionType
from typing import Any

from twdissect.capture.records import Census
from twdissect.dissector.flow import RunConstant
from twdissect.settings import Settings

_REFERRED_TO = (type, FunctionType, RunConstant, Settings)


class Checkpoints:
    def __init__(self) -> None:
        self._constants: dict[int, object] = {}  # by their `id`

    def save(self, state: object) -> bytes:
        """`state` is a `FlowTable`, or anything that holds one."""
        file = io.BytesIO()
        _Pickler(file, self._constants).dump(state)
        return file.getvalue()

    def restore(self, checkpoint: bytes) -> Any:
        """A copy, whose table counts into a new census and reports no connections."""
        return _Unpickler(io.BytesIO(checkpoint), self._constants).load()


def _constant(key: int) -> object:
    raise pickle.UnpicklingError("a checkpoint is restored by the Checkpoints that saved it")


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, constants: dict[int, object]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._constants = constants

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, Census):
            return Census, ()
        if isinstance(value, _REFERRED_TO) and value is not _constant:
            self._constants[id(value)] = value
            return _constant, (id(value),)
        return NotImplemented


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, constants: dict[int, object]) -> None:
        super().__init__(file)
        self._constants = constants

    def find_class(self, module: str, name: str) -> Callable[..., Any]:
        if (module, name) == (__name__, _constant.__name__):
            return self._constants.__getitem__
        found: Callable[..., Any] = super().find_class(module, name)
        return found
