"""What code needs to know about being compiled by mypyc. This module is compiled whenever any is."""

import copy
from typing import Any, Final, TypeVar

from mypy_extensions import i64, mypyc_attr

T = TypeVar("T")

IS_COMPILED: Final = not __file__.endswith(".py")
BUILD: Final = "compiled" if IS_COMPILED else "not compiled"
# The bytes that an `i64` takes at a time. Uncompiled it has no limit, but a longer one is no quicker.
I64_BYTES: Final[i64] = 8 if IS_COMPILED else 128


@mypyc_attr(serializable=True, acyclic=True)
class Serializable:
    """The base of whatever a record or a checkpoint may hold: `pickle` refuses other compiled classes."""

    __slots__ = ()


@mypyc_attr(allow_interpreted_subclasses=True)
class RunConstant:
    """Marks what follows from the settings alone, such as a table of decoders. No checkpoint copies it."""


@mypyc_attr(acyclic=True)
class PlainRecord(Serializable):
    """A value with named attributes. Compiled, it is made far more quickly than a struct."""

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and attributes(other) == attributes(self)

    def __repr__(self) -> str:
        listed = ", ".join([f"{name}={value!r}" for name, value in attributes(self).items()])
        return f"{type(self).__name__}({listed})"


def attributes(value: Any) -> dict[str, Any]:
    """Compiled ones, slots, and those in `__dict__`."""
    found: dict[str, Any] = {}
    states: list[Any] = [value.__getstate__(), object.__getstate__(value)]
    for state in states:
        for part in state if isinstance(state, tuple) else [state]:
            found.update(part or {})
    return found


def reduced(value: object) -> tuple[object, ...]:
    """For `__reduce__`: what mypyc pickles leaves out the attributes of a subclass that is not compiled."""
    return blank, (type(value),), attributes(value), None, None, restore


def blank(kind: Any) -> Any:
    """An instance without attributes."""
    return kind.__new__(kind)


def restore(value: object, state: dict[str, Any]) -> None:
    for name, each in state.items():
        setattr(value, name, each)


def replace(record: T, **changes: Any) -> T:
    """A copy with other values for some attributes."""
    changed = copy.copy(record)
    restore(changed, changes)
    return changed
