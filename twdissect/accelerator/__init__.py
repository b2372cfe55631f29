"""Chooses between the inner loops in C and their twins in Python.

The twin is the definition. A C function does the same for well-formed input, and calls its twin for
anything else, so only Python ever says what is wrong with a packet. What the C needs to know of a format
comes as a table, which is made from the layers.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_IS_REFUSED = os.environ.get("TWDISSECT_PURE", "") not in ("", "0")
_native = None
if not _IS_REFUSED:
    with suppress(ImportError):  # installed without a compiler
        _native = import_module("twdissect.accelerator._native")


def accelerated(twin: Function, name: str, table: object = None) -> Function:
    """The C function `name`, which takes the same arguments as `twin`; without the accelerator, `twin`."""
    if _native is None:
        return twin
    return cast(Function, partial(getattr(_native, name), twin, table))


def running_path() -> str:
    if _native:
        return "C accelerator"
    return f"pure Python: {'TWDISSECT_PURE is set' if _IS_REFUSED else 'the C accelerator was not built'}"
