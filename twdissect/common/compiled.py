"""What code needs to know about being compiled by mypyc. This module is compiled whenever any is."""

from typing import Final

from mypy_extensions import mypyc_attr

IS_COMPILED: Final = not __file__.endswith(".py")
BUILD: Final = "compiled" if IS_COMPILED else "not compiled"


@mypyc_attr(serializable=True)
class Serializable:
    """The base of whatever a record or a checkpoint may hold: `pickle` refuses other compiled classes."""

    __slots__ = ()
