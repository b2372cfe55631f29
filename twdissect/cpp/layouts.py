"""C++ types as plain records, with the sizes that the game's 32-bit compilers give them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from twdissect.common.user_files import SourceLocation

Kind = Literal["signed", "unsigned", "float", "bool", "char", "pointer"]
Constants = Mapping[str, int]  # those that a number depends on, the most basic first


@dataclass(frozen=True)
class Scalar:
    kind: Kind
    size: int
    names: Mapping[str, int] = field(default_factory=dict)  # of an enum
    depends_on_build: bool = False  # as `long` and `time_t` do, unless `__LP64__` settles it


@dataclass(frozen=True)
class Repeated:
    element: "Type"
    count: int
    constants: Constants

    @property
    def size(self) -> int:
        return self.element.size * self.count


@dataclass(frozen=True)
class Member:
    name: str  # empty for the padding that a compiler adds
    type: "Type"
    place: SourceLocation
    condition: str = ""  # the `#if` around it, within its struct


@dataclass(frozen=True, eq=False)
class Record:
    """A struct, class or union."""

    name: str
    members: tuple[Member, ...]
    size: int
    alignment: int
    place: SourceLocation
    is_union: bool = False
    depth: int = 1  # of the structs within structs
    member_count: int = 1  # with those of the structs within


Type = Scalar | Repeated | Record

BYTE = Scalar("unsigned", 1)

# None is the size of a `long`: 4 bytes, but 8 on a server that is built with `__LP64__`.
_BUILT_IN: dict[tuple[Kind, int | None], str] = {
    ("char", 1): "char CHAR TCHAR",
    ("bool", 1): "bool",
    ("unsigned", 1): "BYTE UCHAR UINT8 BOOLEAN uint8_t u_char u_int8_t byte",
    ("unsigned", 2): "WORD USHORT UINT16 uint16_t u_short u_int16_t char16_t WCHAR",
    ("unsigned", 4): "DWORD UINT ULONG UINT32 DWORD32 uint32_t u_int u_int32_t char32_t",
    ("unsigned", 8): "QWORD ULONGLONG UINT64 DWORD64 ULONG64 uint64_t u_int64_t",
    ("unsigned", None): "size_t time_t uintptr_t u_long",
    ("signed", 1): "INT8 int8_t __int8",
    ("signed", 2): "SHORT INT16 int16_t __int16",
    ("signed", 4): "int INT LONG BOOL INT32 int32_t __int32 __time32_t",
    ("signed", 8): "LONGLONG INT64 LONG64 int64_t __int64 __time64_t",
    ("signed", None): "ssize_t intptr_t",
    ("float", 4): "float FLOAT",
    ("float", 8): "double DOUBLE",
}
_BY_NAME = {name: shape for shape, names in _BUILT_IN.items() for name in names.split()}


def built_in(spelling: str, long_size: int) -> Scalar | None:
    """A type of the language, of <stdint.h> or of <windows.h>."""
    words = spelling.removeprefix("std::").split()
    base = [word for word in words if word not in ("signed", "unsigned", "short", "long")] or ["int"]
    if len(base) > 1 or base[0] not in _BY_NAME or words == ["long", "double"]:
        return None
    kind, size = _BY_NAME[base[0]]
    if "short" in words:
        size = 2
    elif "long" in words:
        size = 8 if words.count("long") > 1 else None
    if "unsigned" in words:
        kind = "unsigned"
    elif "signed" in words:
        kind = "signed"
    return Scalar(kind, size or long_size, depends_on_build=size is None and long_size == 4)


def innermost(type_: Type) -> Scalar | Record:
    while isinstance(type_, Repeated):
        type_ = type_.element
    return type_


def members_within(type_: Type) -> Iterator[Member]:
    """At any depth."""
    if isinstance(inner := innermost(type_), Record):
        for member in inner.members:
            yield member
            yield from members_within(member.type)


def depends_on_build(type_: Type) -> bool:
    inner = [innermost(type_), *(innermost(member.type) for member in members_within(type_))]
    return any(isinstance(each, Scalar) and each.depends_on_build for each in inner)


def is_pointer(type_: Type) -> bool:
    inner = innermost(type_)
    return isinstance(inner, Scalar) and inner.kind == "pointer"
