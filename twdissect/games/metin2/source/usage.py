"""What a side's .cpp files do with an opcode: which struct they send under it, or read for it.

The sender has no table of its packets, and the client's table may name a struct that is shorter than the one
that its handler reads. These files have megabytes and include every library, so they are only searched for
the game's few idioms, such as `TPacketGCMove pack; pack.header = HEADER_GC_MOVE;`.
"""

import re
from bisect import bisect
from collections.abc import Iterator
from functools import cached_property

from twdissect.common.user_files import LoadError, SourceLocation
from twdissect.games.metin2.source.side import Side

LOOK_BACK = 30_000  # characters, from an assignment to its variable's declaration
LOOK_AHEAD = 3_000
MAX_MENTIONS = 20_000

_OPCODES = (re.compile(r"HEADER_(?<!\wHEADER_)[CG][GC]_\w+"), re.compile(r"::(?<=[^\w:][CG][GC]::)\w+"))
_FUNCTION = re.compile(r"\n\w[\w \t*&<>:]{0,200}?\b(\w+::\w+)[ \t]*\((?![^\n{]*;)")
_SEND = re.compile(r"\bSend(Sequence|Special)?\s*\(")
_NAME = re.compile(r'"[^"\n]*+"|(\w++(?:::\w++)*+)')  # outside strings
_TABLE_ENTRY = re.compile(r"\bSet\s*\(\s*\Z")
_REGISTERED = re.compile(r"\s*\]\s*=\s*\{\s*&\w+::(\w+)")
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

    def __init__(self, usage: "Usage", file: str, start: int, end: int) -> None:
        self.usage, self.file, self.start, self.end = usage, file, start, end
        self.text = usage.side.programs[file]

    @property
    def place(self) -> SourceLocation:
        return self.usage.side.folder.place(self.file, 1 + self.text.count("\n", 0, self.start))

    @property
    def function(self) -> str:
        """The method that it stands in, as `Class::Method`."""
        starts, names = self.usage.methods(self.file)
        return names[bisect(starts, self.start) - 1]

    def rest_of_function(self) -> str:
        starts, _ = self.usage.methods(self.file)
        end = min(starts[bisect(starts, self.start)], self.end + LOOK_BACK)
        return self.text[self.end : end].partition("\n}")[0]

    def case_body(self) -> str:
        """What a `switch` does with the opcode, if this is a `case`."""
        is_case = self.text[max(0, self.start - 20) : self.start].rstrip().endswith("case")
        body = is_case and _CASE.match(self.text, self.end, self.end + LOOK_AHEAD)
        return body[1] + body[2] if body else ""


class Usage:
    def __init__(self, side: Side) -> None:
        self.side = side
        self._methods: dict[str, tuple[list[int], list[str]]] = {}
        self._mentions: dict[str, list[Mention]] = {}
        for count, mention in enumerate(self._all_mentions()):
            self._mentions.setdefault(mention.text[mention.start : mention.end], []).append(mention)
            self._check_count(count, mention.file)

    def mentions(self, constant: str) -> list[Mention]:
        """Those outside the table."""
        return self._mentions.get(constant, [])

    def methods(self, file: str) -> tuple[list[int], list[str]]:
        """Where each starts, and its name."""
        if file not in self._methods:
            text = self.side.programs[file]
            found = list(_FUNCTION.finditer(text))
            starts = [0, *(each.start() for each in found), len(text)]
            self._methods[file] = starts, ["", *(each[1] for each in found)]
        return self._methods[file]

    @cached_property
    def receivers(self) -> list[str]:
        """The methods that name a packet which the side receives."""
        received = (
            each for name, each in self._mentions.items() if re.match(f"(HEADER_)?{self.side.receives}", name)
        )
        return list(dict.fromkeys(mention.function for each in received for mention in each))

    def names(self, constant: str) -> bool:
        """Whether the code names it; within its namespace, it may leave the namespace out."""
        last = constant.rpartition("::")[2]
        return constant in self.words or ("HEADER" in last and last in self.words)

    @cached_property
    def words(self) -> set[str]:
        """All names in the code, whole and without their namespace."""
        found = {word for text in self.side.programs.values() for word in _NAME.findall(text)}
        return found | {word.rpartition("::")[2] for word in found}

    def sent_structs(self, constant: str) -> list[str]:
        """The types of the variables whose header is set to this opcode."""
        found = []
        for mention in self.mentions(constant):
            if assignment := _ASSIGNMENT.search(mention.text, max(0, mention.start - 200), mention.start):
                found += types_of(assignment[1], mention.text, assignment.start())
            elif made := _CONSTRUCTION.search(mention.text, max(0, mention.start - 120), mention.start):
                found.append(made[1])
        return list(dict.fromkeys(found))

    def received_structs(self, constant: str) -> list[str]:
        """The first struct that the client's handler takes from the stream, if there is no doubt of it."""
        found = []
        for body in self._handler_bodies(constant):
            if read := _RECEIVE.search(body):
                found += types_of(read[2], body, read.start())
        return found[:1] if len(set(found)) == 1 else []

    def structs_with_default(self, constant: str) -> list[str]:
        """Those whose constructor sets the header to this opcode."""
        return self._defaults.get(constant, [])

    def reads_by_size(self, constant: str) -> bool:
        return any(map(_REST_BY_SIZE.search, self._handler_bodies(constant)))

    def adds_to_size(self, constant: str) -> bool:
        return any(_GREATER_SIZE.search(each.rest_of_function()) for each in self.mentions(constant))

    def reads_more(self, constant: str) -> SourceLocation | None:
        """Where the server takes further bytes after the packet's struct."""
        mentions = self.mentions(constant)
        return next((each.place for each in mentions if "iExtraLen" in each.case_body()), None)

    def sequence_calls(self, constant: str) -> list[tuple[Mention, bool]]:
        """Each place where the client sends the packet, and whether it adds a sequence byte there."""
        bodies = ((each, each.rest_of_function()) for each in self.mentions(constant) if not each.case_body())
        return [(each, "SendSequence" in body) for each, body in bodies if _SEND.search(body)]

    def _handler_bodies(self, constant: str) -> Iterator[str]:
        for mention in self.mentions(constant):
            registered = _REGISTERED.match(mention.text, mention.end)
            if called := registered or re.search(r"\b(\w{0,9}Recv\w*)\(", mention.case_body()):
                yield from (rest_of_function(*each) for each in self._handlers.get(called[1], ()))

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
            raise LoadError(self.side.folder.place(file), cause)

    def _all_mentions(self) -> Iterator[Mention]:
        for file, text in self.side.programs.items():
            for found in (found for pattern in _OPCODES for found in pattern.finditer(text)):
                start = found.start() - len("GC") if found[0].startswith("::") else found.start()
                before = text[max(0, start - 200) : start]
                is_quoted = before.rpartition("\n")[2].count('"') % 2
                if not is_quoted and not _TABLE_ENTRY.search(before):
                    yield Mention(self, file, start, found.end())


def rest_of_function(text: str, position: int) -> str:
    return text[position : position + LOOK_AHEAD].partition("\n}")[0]


def types_of(variable: str, text: str, position: int) -> list[str]:
    """By the nearest declaration before `position`."""
    uses = re.compile(rf"{variable}(?=\s*[;={{(,)])").finditer(text, max(0, position - LOOK_BACK), position)
    for use in reversed([*uses]):
        before = _TYPE_BEFORE.search(text, max(0, use.start() - 100), use.start())
        if before and before[1] not in ("return", "else"):
            return [before[1]]
    return []
