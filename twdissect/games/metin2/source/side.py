"""Finds the server and the client in a folder, and reads the headers that their packets need.

The file of packets marks a side. It is read after those that switch features on and give lengths, as the
compiler meets them. Any other header is read only if it defines a name that turns out to be missing.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from twdissect.common.user_files import LoadError
from twdissect.cpp.branches import DEFINITION, Branches
from twdissect.cpp.folder import HEADER_SUFFIXES, Folder, shared_depth
from twdissect.cpp.preprocessor import Preprocessor
from twdissect.cpp.problems import UNREADABLE
from twdissect.cpp.scopes import ScopedNode, parse
from twdissect.cpp.structs import Types

SERVER, CLIENT = "server", "client"

MAX_PROGRAM_BYTES = 16 << 20  # of a side's .cpp files; a large fork has 5 MB
MAX_SEARCHED_BYTES = 4 << 30  # of the headers, counted again for each missing name
OPENING_COST, MATCHING_COST = 4096, 32  # a file counts as at least so many bytes; so often if it has the name

_PACKET_FILES = ("packet.h", "packet_structs.h", "packets.h")
_TABLE_FILE = {SERVER: "packet_info.cpp", CLIENT: "PythonNetworkStream.cpp"}
_SENDING_FILE = {SERVER: "char.cpp", CLIENT: "PythonNetworkStreamPhaseGame.cpp"}  # a fork may have subfolders
_FIRST_FILES = {
    SERVER: "service.h CommonDefines.h stdafx.h length.h item_length.h tables.h packet_headers.h",
    CLIENT: "ServiceDefs.h Locale_inc.h StdAfx.h GameType.h",
}
_COMPILER_MACROS = {
    SERVER: ("__cplusplus=201703L", "NDEBUG", "__GNUC__=9", "__FreeBSD__=13"),
    CLIENT: ("__cplusplus=201703L", "NDEBUG", "_MSC_VER=1930", "_WIN32", "WIN32"),
}
_SIGN_OF_PACKETS = re.compile(r"HEADER_[CG][GC]_|Packet[CG][GC]")


class Side:
    def __init__(self, folder: Folder, role: str, packet_file: str, defines: Sequence[str]) -> None:
        self.folder, self.role, self.packet_file = folder, role, packet_file
        self.place = folder.place(packet_file)
        self.sends, self.receives = ("GC", "CG") if role == SERVER else ("CG", "GC")
        self.preprocessor = Preprocessor(folder, [*_COMPILER_MACROS[role], *defines])
        self.types = Types(self.preprocessor, self._find_elsewhere)
        self._definers: dict[str, Iterator[str]] = {}
        self._searched_bytes = 0
        for name in _FIRST_FILES[role].split():
            if (file := self.nearest(name)) and (name.lower() != "stdafx.h" or self._is_beside(file)):
                self._read(file)
        self._read(packet_file)
        table_file = self.nearest(_TABLE_FILE[role])
        self.table = self._read(table_file, follows_includes=False) if table_file else []

    def nearest(self, name: str) -> str | None:
        return next(filter(self._own_files.__contains__, self.folder.named(name, self.packet_file)), None)

    @cached_property
    def programs(self) -> dict[str, str]:
        """The compiled code of the .cpp files that name an opcode or a handler, by file."""
        table_file = self.nearest(_TABLE_FILE[self.role]) or self.packet_file
        depth = shared_depth(table_file, self.nearest(_SENDING_FILE[self.role]) or table_file)
        within = "".join(f"{name}/" for name in table_file.split("/")[:depth])
        texts, size = {}, 0
        for file in self._own_files:
            is_program = file.startswith(within) and file.lower().endswith(".cpp")
            if is_program and (text := self.folder.text_if_readable(file)) is not None:
                size += len(text)
                if size > MAX_PROGRAM_BYTES:
                    cause = f"holds over {MAX_PROGRAM_BYTES >> 20} MB of the {self.role}'s .cpp files"
                    raise LoadError(self.folder.place(within), cause)
                if any(sign in text for sign in ("HEADER", "CG::", "GC::", "GD::", "Recv")):
                    texts[file] = self._branches.compiled(self.folder.code(file))
        return texts

    def program(self, name: str) -> str | None:
        """The compiled code of one .cpp file, wherever it lies."""
        file = self.nearest(name)
        if not file or self.folder.text_if_readable(file) is None:
            return None
        return self.programs.get(file) or self._branches.compiled(self.folder.code(file))

    def look_for(self, name: str) -> None:
        """Reads the header that defines a name which no packet needs. So a bad header is passed over."""
        with suppress(*UNREADABLE):
            self.types.search(name)

    def value(self, name: str) -> int | None:
        """Of a constant or a macro in any header. None if it is not defined, or cannot be worked out."""
        with suppress(*UNREADABLE):
            symbol = self.types.search(name)
            if name in self.preprocessor.macros:
                return self.types.macro_value(name, self.place)
            return self.types.value(symbol, {}) if symbol else None
        return None

    def enum_with(self, member: str) -> dict[str, int]:
        self.look_for(member)  # the server has its points in char.h, and its affects in affect.h
        symbol = self.types.lookup(member)
        return self.types.enumerators(symbol.declaration) if symbol and symbol.kind == "enumerator" else {}

    @cached_property
    def _branches(self) -> Branches:
        """A file such as Locale_inc_EU.h is for another build, unless it has been included."""
        unread = (
            file
            for file in self._unread_headers
            if file not in self.preprocessor.files_read and "locale_inc" not in file.lower()
        )
        texts = (self.folder.text_if_readable(file) or "" for file in unread)
        macros = {
            found[1]
            for text in texts
            for found in DEFINITION.finditer(text)
            if not text[text.rfind("\n", 0, found.start()) + 1 : found.start()].strip()
        }
        return Branches(self.preprocessor, macros)

    @cached_property
    def _own_files(self) -> dict[str, None]:
        """All but those that are nearer to the other side."""
        others = [file for role, file in packet_files(self.folder).items() if role != self.role]
        return dict.fromkeys(
            file
            for file in self.folder.files
            if all(shared_depth(file, self.packet_file) >= shared_depth(file, other) for other in others)
        )

    def _is_beside(self, file: str) -> bool:
        return posixpath.dirname(file) == posixpath.dirname(self.packet_file)

    def _read(self, file: str, follows_includes: bool = True) -> list[ScopedNode]:
        units = self.preprocessor.units(file, follows_includes)
        roots = [ScopedNode(parse(unit.text), self.types.top, unit) for unit in units]
        for scoped in roots:
            self.types.top.add(scoped.node, scoped.unit)
        return roots

    def _find_elsewhere(self, name: str) -> bool:
        if name not in self._definers:
            self._definers[name] = self._headers_that_define(name)
        for file in self._definers[name]:
            if file not in self.preprocessor.files_read:
                self._read(file, follows_includes=False)
                return True
        return False

    def _headers_that_define(self, name: str) -> Iterator[str]:
        word = re.escape(name)
        definition = re.compile(
            rf"(?:struct|class|union|enum|namespace|define)\s+{word}\b(?!\s*;)"
            rf"|\b{word}\s*=[^=]|^[ \t]*{word}\s*[,}}]|(?:}}[ \t]*|typedef[^;\n]{{1,80}}){word}\s*[;,\[]"
            rf"|\benum\b[^;\n]{{0,400}}\b{word}\s*[,}}]",
            re.MULTILINE,
        )
        for file in self._unread_headers:
            text = self.folder.text_if_readable(file) or ""
            has_name = name in text
            self._searched_bytes += OPENING_COST + len(text) * (MATCHING_COST if has_name else 1)
            if self._searched_bytes > MAX_SEARCHED_BYTES:
                cause = f"the search for missing names has read over {MAX_SEARCHED_BYTES >> 30} GB of headers"
                raise LoadError(self.place, cause)
            if has_name and definition.search(self.folder.code(file)):
                yield file

    @cached_property
    def _unread_headers(self) -> list[str]:
        files = (file for file in self._own_files if file.lower().endswith(HEADER_SUFFIXES))
        return sorted(files, key=lambda file: -shared_depth(file, self.packet_file))


def packet_files(folder: Folder) -> dict[str, str]:
    """By role. A copy of the file that has no table beside it gives way to one that has."""
    found: dict[str, dict[str, tuple[bool, int]]] = {}
    for file in (file for name in _PACKET_FILES for file in folder.named(name)):
        if _SIGN_OF_PACKETS.search(text := folder.text(file)):
            role, distance = _role(folder, file)
            is_excerpt = "phase" not in text.lower()  # as the guide to a feature has
            found.setdefault(role, {})[file] = is_excerpt, distance
    if not found:
        cause = "holds no Metin2 source: no server's game/src/packet.h, no client's UserInterface/Packet.h"
        raise LoadError(folder.place(""), cause)
    chosen = {}
    for role, distances in sorted(found.items(), reverse=True):
        least = min(distances.values())
        best = [file for file in distances if distances[file] == least]
        if len({posixpath.dirname(file) for file in best}) > 1:
            cause = f"holds more than one {role}, {best[0]} and {best[-1]}; give the folder of one"
            raise LoadError(folder.place(""), cause)
        chosen[role] = best[0]
    return chosen


def _role(folder: Folder, file: str) -> tuple[str, int]:
    """Whose packets these are, and how many folders up their table is."""
    distances = {
        role: file.count("/") - shared_depth(tables[0], file)
        for role, name in _TABLE_FILE.items()
        if (tables := folder.named(name, near=file))
    }
    by_path = CLIENT if "userinterface" in str(folder.path.absolute() / file).lower() else SERVER
    role = min(distances, key=lambda role: (distances[role], role != by_path), default=by_path)
    if distances.get(role) == 0:
        return role, 0
    return by_path, 1 + distances.get(by_path, file.count("/") + 1)


def read_sides(folders: Sequence[Path], defines: Sequence[str]) -> list[Side]:
    """A folder that holds both sides gives way to one that holds only one, and else to its turn."""
    offers = [(folder, packet_files(folder)) for folder in map(Folder, dict.fromkeys(folders))]
    chosen: dict[str, tuple[Folder, str]] = {}
    for folder, files in sorted(offers, key=lambda offer: len(offer[1])):
        roles = [role for role in files if role not in chosen]
        if not roles:
            raise LoadError(folder.place(""), f"holds a second {next(iter(files))}; give one of each side")
        for role in roles if len(offers) == 1 else roles[:1]:
            chosen[role] = folder, files[role]
    return [
        Side(chosen[role][0], role, chosen[role][1], defines) for role in (SERVER, CLIENT) if role in chosen
    ]
