"""What a side's .cpp files do with an opcode: which struct they send under it, or read for it.

The sender has no table of its packets, and the client's table may name a struct that is shorter than the one
that its handler reads. These files have megabytes and include every library, so they are only searched for
the game's few idioms, such as `TPacketGCMove pack; pack.header = HEADER_GC_MOVE;`.
"""

import re
from collections.abc import Iterator
from functools import cached_property

from twdissect.cpp.problems import HeaderError, SourceLocation
from twdissect.games.metin2.source.side import Side

LOOK_BACK = 30_000  # characters, from an assignment to its variable's declaration
LOOK_AHEAD = 3_000
MAX_MENTIONS = 20_000

_OPCODES = (re.compile(r"HEADER_[CG][GC]_\w+"), re.compile(r"::(?<=[^\w:][CG][GC]::)\w+"))
_ASSIGNMENT = re.compile(
    r"(\w{1,64})(?:\.|->)(?!\w*[sS]ub)\w*eader\s*=(?!=)[^;=]{0,200}(?:==[^;=]{0,200})?\Z"
)
_CONSTRUCTION = re.compile(r"(?<![\w:])([\w:]{1,64})[ \t]+\w+\s*(?:\(|=?\s*\{)\s*\Z")
_DEFAULT = re.compile(r"\bstruct\s+(\w+)[^;{]{0,200}\{|eader\s*[({=]\s*(HEADER_\w+|[CG][GC]::\w+)")
_TYPE_BEFORE = re.compile(r"([A-Za-z_][\w:]{0,99})(?:\s{1,40}|\s{0,40}[*&]\s{0,40})\Z")
_CASE = re.compile(r"\s*:(?!:)(.*?)\b(?:break|return)\b([^;]*)", re.DOTALL)
_HANDLER = re.compile(r"::(\w*Recv\w*)\([^()]*\)\s*\{")
_GREATER_SIZE = re.compile(r"\.\w{0,8}[sS]ize\s*(\+=|=[^;+]{0,200}\+)")
_REST_BY_SIZE = re.compile(r"\.\w{0,8}[sS]ize\)?\s*-=?\s*sizeof")
_RECEIVE = re.compile(r"\bRecv\(\s*sizeof\s*\(([\w:]+)\)\s*,\s*&\s*(\w+)")


class Mention:
    """An opcode's name, somewhere in a file."""

    def __init__(self, side: Side, file: str, start: int, end: int) -> None:
        self.side, self.file, self.start, self.end = side, file, start, end
        self.text = side.programs[file]

    @property
    def place(self) -> SourceLocation:
        return self.side.folder.place(self.file, 1 + self.text.count("\n", 0, self.start))

    def rest_of_function(self) -> str:
        return _rest_of_function(self.text, self.end)

    def case_body(self) -> str:
        """What a `switch` does with the opcode, if this is a `case`."""
        is_case = self.text[max(0, self.start - 20) : self.start].rstrip().endswith("case")
        body = is_case and _CASE.match(self.text, self.end, self.end + LOOK_AHEAD)
        return body[1] + body[2] if body else ""


class Usage:
    def __init__(self, side: Side) -> None:
        self.side = side
        self._mentions: dict[str, list[Mention]] = {}
        for count, mention in enumerate(self._all_mentions()):
            self._mentions.setdefault(mention.text[mention.start : mention.end], []).append(mention)
            self._check_count(count, mention.file)

    def is_mentioned(self, constant: str) -> bool:
        return constant in self._mentions

    def sent_structs(self, constant: str) -> list[str]:
        """The types of the variables whose header is set to this opcode."""
        found = []
        for mention in self._mentions.get(constant, ()):
            if assignment := _ASSIGNMENT.search(mention.text, max(0, mention.start - 200), mention.start):
                found += _types_of(assignment[1], mention.text, assignment.start())
            elif made := _CONSTRUCTION.search(mention.text, max(0, mention.start - 120), mention.start):
                found.append(made[1])
        return list(dict.fromkeys(found))

    def received_structs(self, constant: str) -> list[str]:
        """The first struct that the client's handler takes from the stream, if there is no doubt of it."""
        found = []
        for body in self._handler_bodies(constant):
            if read := _RECEIVE.search(body):
                found += _types_of(read[2], body, read.start())
        return found[:1] if len(set(found)) == 1 else []

    def structs_with_default(self, constant: str) -> list[str]:
        """Those whose constructor sets the header to this opcode."""
        return self._defaults.get(constant, [])

    def reads_by_size(self, constant: str) -> bool:
        return any(map(_REST_BY_SIZE.search, self._handler_bodies(constant)))

    def adds_to_size(self, constant: str) -> bool:
        return any(_GREATER_SIZE.search(each.rest_of_function()) for each in self._mentions.get(constant, ()))

    def reads_more(self, constant: str) -> SourceLocation | None:
        """Where the server takes further bytes after the packet's struct."""
        mentions = self._mentions.get(constant, ())
        return next((each.place for each in mentions if "iExtraLen" in each.case_body()), None)

    def is_followed_by_sequence(self, constant: str) -> bool | None:
        """Whether the client's function that sends the packet adds a sequence byte."""
        bodies = [each.rest_of_function() for each in self._mentions.get(constant, ())]
        return any("SendSequence" in body for body in bodies) if bodies else None

    def _handler_bodies(self, constant: str) -> Iterator[str]:
        for mention in self._mentions.get(constant, ()):
            if called := re.search(r"\b(\w{0,9}Recv\w*)\(", mention.case_body()):
                yield from (_rest_of_function(*each) for each in self._handlers.get(called[1], ()))

    @cached_property
    def _defaults(self) -> dict[str, list[str]]:
        structs: dict[str, list[str]] = {}
        latest = ""
        for struct, constant in _DEFAULT.findall(self.side.folder.code(self.side.packet_file)):
            latest = struct or latest
            if constant:
                structs.setdefault(constant, []).append(latest)
        return structs

    @cached_property
    def _handlers(self) -> dict[str, list[tuple[str, int]]]:
        """By name: the text that holds each, and where its body starts."""
        bodies: dict[str, list[tuple[str, int]]] = {}
        found = (
            (file, each) for file, text in self.side.programs.items() for each in _HANDLER.finditer(text)
        )
        for count, (file, handler) in enumerate(found):
            bodies.setdefault(handler[1], []).append((handler.string, handler.end()))
            self._check_count(count, file)
        return bodies

    def _check_count(self, count: int, file: str) -> None:
        if count >= MAX_MENTIONS:
            cause = f"with this file, the code names opcodes or handlers over {MAX_MENTIONS:,} times"
            raise HeaderError(self.side.folder.place(file), cause)

    def _all_mentions(self) -> Iterator[Mention]:
        for file, text in self.side.programs.items():
            for found in (found for pattern in _OPCODES for found in pattern.finditer(text)):
                start = found.start() - len("GC") if found[0].startswith("::") else found.start()
                if not _is_in_comment(text, start):
                    yield Mention(self.side, file, start, found.end())


def _rest_of_function(text: str, position: int) -> str:
    return text[position : position + LOOK_AHEAD].partition("\n}")[0]


def _is_in_comment(text: str, position: int) -> bool:
    earliest = max(0, position - LOOK_AHEAD)
    if "//" in text[max(earliest, text.rfind("\n", earliest, position)) : position]:
        return True
    opening = text.rfind("/*", earliest, position)
    return opening > text.rfind("*/", earliest, position) and text[opening - 1] != "/"


def _types_of(variable: str, text: str, position: int) -> list[str]:
    """By the nearest declaration before `position`; and the one before that, if an #else parts the two."""
    found: list[str] = []
    start = max(0, position - LOOK_BACK)
    for use in reversed([*re.compile(rf"{variable}(?=\s*[;={{(,)])").finditer(text, start, position)]):
        if found and "#else" not in text[use.start() : position][:200]:
            break
        before = _TYPE_BEFORE.search(text, max(0, use.start() - 100), use.start())
        if before and before[1] not in ("return", "else") and not _is_in_comment(text, use.start()):
            found.append(before[1])
            position = use.start()
    return found
