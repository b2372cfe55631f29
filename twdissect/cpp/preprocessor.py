"""Runs pcpp over headers, within limits, and remembers where each part of the result came from.

pcpp takes some 10 µs for a token, and a large fork's headers have 100,000. Only directives and the lines that
name a macro need its attention, so each other stretch of lines is handed to it as a single token.
"""

import io
import posixpath
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import pcpp  # type: ignore[import-untyped]

from twdissect.common.user_files import LoadError, SourceLocation
from twdissect.cpp.folder import THIRD_PARTY, Folder
from twdissect.cpp.problems import excerpt

MAX_INCLUDE_DEPTH = 40
MAX_INCLUDES = 2_000
MAX_MACRO_TOKENS = 100_000  # that pcpp handles, before and after expansion; a large fork needs 12,000
MAX_PARSED_TOKENS = 150_000  # that tree-sitter gets, which keeps 300 bytes for each; a large fork has 40,000
MAX_CHARACTERS = 8 * 1024 * 1024
LINE_INDEX_STEP = 4096  # bytes of a unit between two positions whose line is noted

DIRECTIVE = re.compile(r"^[ \t]*+#[ \t]*+(\w*+)((?:[^\n\\]++|\\[ \t]*\n|\\)*+)\n?", re.MULTILINE)
_WORD = re.compile(r"[A-Za-z_]\w*+")
_TOKEN = re.compile(r"\w++|\S")
# As pcpp cuts them, or finer.
_TOKEN_OR_BLANKS = re.compile(r"[A-Za-z_]\w*+|\d++|[ \t]++|.", re.DOTALL | re.ASCII)
_LITERAL = re.compile(r""""(?:[^"\n\\]++|\\.)*+"?|'[{}()]'""")
_SEPARATED_DIGITS = re.compile(r"\b\d\w*+(?:'\w++)++")
_PRAGMA_AS_TEXT = re.compile(r'_Pragma\s*\(\s*"([^"\n]*)"\s*\)')
_PRAGMA = re.compile(rb"__pragma\s*\(\s*(\w*+)([^()]*+(?:\([^()]*+\))?+)\s*\)")
_WINDOWS_PACKING = re.compile(r'[<"](?:pshpack(\d+)|poppack)\.h[>"]', re.IGNORECASE)
_LARGE_SHIFT = re.compile(r"<<(?!\s*\d\d?[uUlL]*\s*([)<>=!&|^?:]|$))")  # pcpp would work out all its digits


class Origin(NamedTuple):
    """What holds for a stretch of source."""

    file: str
    condition: str = ""  # the innermost `#if` around it


class PreprocessedText:
    """Preprocessed text that can be parsed alone. Positions in it lead back to the files."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.text = bytearray()
        self.packs: list[tuple[int, int | None]] = []  # from each position on, by `#pragma pack`
        self._starts: list[int] = []
        self._origins: list[tuple[Origin, int]] = []
        self._macros: list[tuple[int, str]] = []

    def add(self, token: Any) -> None:
        start, line = len(self.text), token.lineno
        if not self._origins or self._origins[-1] != (token.source, line):
            self._starts.append(start)
            self._origins.append((token.source, line))
        self._macros += [(start, name) for name in getattr(token, "expanded_from", ())]
        self.text += token.value.encode("ascii", "replace")
        for position in range(start + LINE_INDEX_STEP, len(self.text), LINE_INDEX_STEP):
            line += self.text.count(b"\n", position - LINE_INDEX_STEP, position)
            self._starts.append(position)
            self._origins.append((token.source, line))

    def origin(self, position: int) -> Origin:
        return self._origins[bisect_right(self._starts, position) - 1][0]

    def pack(self, position: int) -> int | None:
        return self.packs[bisect_right(self.packs, position, key=lambda change: change[0]) - 1][1]

    def place(self, position: int) -> SourceLocation:
        index = bisect_right(self._starts, position) - 1
        origin, line = self._origins[index]
        return self.folder.place(origin.file, line + self.text.count(b"\n", self._starts[index], position))

    def macros(self, start: int, end: int) -> list[str]:
        """Those that were expanded between two positions, the innermost first."""
        found = self._macros[bisect_left(self._macros, (start, "")) : bisect_left(self._macros, (end, ""))]
        return list(dict.fromkeys(name for _, name in found))


class Preprocessor(pcpp.Preprocessor):  # type: ignore[misc]
    def __init__(self, folder: Folder, defines: Iterable[str]) -> None:
        self.folder = folder
        self.files_read: set[str] = set()
        self._pack: int | None = None
        self._packs: list[int | None] = []
        self._open_files: list[str] = []
        self._expanding: list[str] = []
        self._place = SourceLocation("--define")
        self._includes = self._macro_tokens = self._parsed_tokens = self._characters = 0
        self._follows_includes = True
        super().__init__()
        self.expand_filemacro = self.expand_linemacro = self.expand_countermacro = False
        self.rewrite_paths: list[Any] = []
        evaluate: Any = self.evaluator
        self.evaluator: Any = lambda tokens, **names: evaluate(self._without_large_shift(tokens), **names)
        for define in defines:
            name, has_value, value = define.partition("=")
            self.define(f"{name} {value if has_value else 1}")

    def units(self, file: str, follows_includes: bool = True) -> list[PreprocessedText]:
        """A file and those that it includes. Each is its own unit, so that bad syntax spoils no other."""
        if file in self.files_read:
            return []
        self._follows_includes, self._pack = follows_includes, None
        units: list[PreprocessedText] = []
        depth, current = 0, None
        try:
            for token in self._read(file):
                if token.source.file != current and depth == 0:
                    units.append(PreprocessedText(self.folder))
                current = token.source.file
                depth += token.value.count("{") - token.value.count("}")
                self._count_parsed(token)
                units[-1].add(token)
        except RecursionError:
            raise LoadError(self._place, "macros are nested too deeply") from None
        except (IndexError, AttributeError):  # how pcpp meets a directive without its name
            raise LoadError(self._place, "this directive is incomplete") from None
        if depth:
            raise LoadError(units[-1].place(0)._replace(line=0), "its braces do not balance")
        for unit in units:
            self._apply_pragmas(unit)
        return units

    def holds(self, condition: str) -> bool:
        """What an `#if` makes of it."""
        tokens = self._lexed(_plain_condition(condition), Origin(""), 0)
        return bool(self.evalexpr(tokens)[0])

    def expansion(self, macro: str) -> str:
        return "".join(token.value for token in self.expand_macros(self.tokenize(macro))).strip()

    def unit_of(self, code: str, place: SourceLocation) -> PreprocessedText:
        unit = PreprocessedText(self.folder)
        file = str(Path(place.file).relative_to(self.folder.path))
        for token in self.expand_macros(self._lexed(code, Origin(file), place.line or 0)):
            unit.add(token)
        self._apply_pragmas(unit)
        return unit

    def _read(self, file: str) -> Iterator[Any]:
        self._includes += 1
        if len(self._open_files) >= MAX_INCLUDE_DEPTH:
            is_loop = file in self._open_files
            cause = "its includes loop" if is_loop else f"includes are nested over {MAX_INCLUDE_DEPTH} deep"
            raise LoadError(self._place, cause)
        if self._includes > MAX_INCLUDES:
            raise LoadError(self._place, f"over {MAX_INCLUDES:,} files are included")
        self.files_read.add(file)
        self._open_files.append(file)
        code = _PRAGMA_AS_TEXT.sub(r"__pragma(\1)", self.folder.code(file))
        self._count_expanded(0, len(code))
        yield from self.parsegen(code, file, file)
        self._open_files.pop()

    def _count_expanded(self, tokens: int, characters: int) -> None:
        self._macro_tokens += tokens
        self._characters += characters
        if self._macro_tokens > MAX_MACRO_TOKENS or self._characters > MAX_CHARACTERS:
            limit = f"{MAX_MACRO_TOKENS:,} tokens or {MAX_CHARACTERS >> 20} MB"
            raise LoadError(self._place, f"macros and includes expand to over {limit}")

    def _count_parsed(self, token: Any) -> None:
        self._parsed_tokens += _count(_TOKEN, token.value, MAX_PARSED_TOKENS)
        if self._parsed_tokens > MAX_PARSED_TOKENS:
            cause = f"with this file, the headers have over {MAX_PARSED_TOKENS:,} tokens"
            raise LoadError(self.folder.place(token.source.file), cause)

    def _without_large_shift(self, tokens: list[Any]) -> list[Any]:
        if _LARGE_SHIFT.search("".join(token.value for token in tokens)):
            raise ValueError("a shift by more than a plain number of two digits")
        return tokens

    def _lexed(self, text: str, origin: Origin, line: int) -> list[Any]:
        self._place = self.folder.place(origin.file, line)
        self._count_expanded(_count(_TOKEN_OR_BLANKS, text, MAX_MACRO_TOKENS), 0)
        text = _SEPARATED_DIGITS.sub(lambda number: number[0].replace("'", ""), text)
        tokens: list[Any] = self.tokenize(text)
        for token in tokens:
            token.source, token.lineno = origin, line
        return tokens

    def _token_lines(self, text: str, origin: Origin, line: int) -> Iterator[list[Any]]:
        """Lines that name no macro stay whole. A macro's arguments may go on over several lines."""
        text = _LITERAL.sub('""', text)
        if not self._names_macro(text):
            yield self._unlexed(text, origin, line)
            return
        open_brackets = 0
        for number, each in enumerate(io.StringIO(text), line):
            if open_brackets > 0 or self._names_macro(each):
                open_brackets = max(0, open_brackets) + each.count("(") - each.count(")")
                yield self._lexed(each, origin, number)
            elif each.strip():
                yield self._unlexed(each, origin, number)

    def _names_macro(self, text: str) -> bool:
        return any(word[0] in self.macros for word in _WORD.finditer(text))

    def _unlexed(self, text: str, origin: Origin, line: int) -> list[Any]:
        """The text as one token, which pcpp passes through."""
        self._place = self.folder.place(origin.file, line)
        self._count_expanded(1, 0)
        return [SimpleNamespace(type="TEXT", value=text, source=origin, lineno=line)]

    # What pcpp calls.

    def group_lines(self, code: str, file: str) -> Iterator[list[Any]]:
        conditions, position, line = [""], 0, 1
        for found in DIRECTIVE.finditer(code + "\n#"):
            if (text := code[position : found.start()]).strip():
                yield from self._token_lines(text + "\n", Origin(file, conditions[-1]), line)
            line += text.count("\n")
            name, rest = found[1], re.sub(r"\\[ \t]*\n", " ", found[2]).strip()
            if name.startswith("if"):
                conditions.append(f"#{name} {excerpt(rest)}")
            elif name.startswith("el"):
                conditions[-1] = f"the #{name} of {conditions[-1]}"
            elif name == "endif" and len(conditions) > 1:
                conditions.pop()
            if name == "include" and (packing := _WINDOWS_PACKING.fullmatch(rest)):
                name, rest = "pragma", f"pack(push, {packing[1]})" if packing[1] else "pack(pop)"
            if name == "pragma" and rest.startswith("pack"):  # so that all its spellings take effect in order
                yield from self._token_lines(f"__pragma({rest.rstrip(';')})\n", Origin(file), line)
            elif condition := condition_of(name, rest):
                keyword = "if" if name.startswith("if") else "elif"
                yield self._lexed(f"#{keyword} {_plain_condition(condition)}\n", Origin(file), line)
            elif name:
                yield self._lexed(f"#{name} {rest}\n", Origin(file), line)
            position, line = found.end(), line + found[0].count("\n")

    def expand_macros(self, tokens: list[Any], expanding_from: list[str] | None = None) -> list[Any]:
        if expanding_from:
            self._count_expanded(len(tokens) + len(expanding_from), sum(len(token.value) for token in tokens))
        count = len(tokens)
        outer = self._expanding  # pcpp forgets these in a macro's arguments, and then expands for ever
        self._expanding = expanding_from or outer
        try:
            expanded: list[Any] = super().expand_macros(tokens, self._expanding)
        finally:
            self._expanding = outer
        if expanding_from:  # each token remembers every macro that it came through
            self._count_expanded(max(0, len(expanded) - count), 0)
        return expanded

    def macro_expand_args(self, macro: Any, args: list[list[Any]]) -> Any:
        """Counted in advance, since one step can multiply its arguments."""
        uses = len(macro.patch) + len(macro.str_patch)
        for argument in args:
            self._count_expanded(uses * len(argument), uses * sum(len(token.value) for token in argument))
        return super().macro_expand_args(macro, args)

    def include(self, tokens: list[Any], original_line: list[Any]) -> Iterator[Any]:
        written = "".join(token.value for token in tokens)
        file = self._included(written) if self._follows_includes else None
        if file and file not in self.include_once:
            yield from self._read(file)

    def _included(self, written: str) -> str | None:
        """None for what the packets do without: system headers, libraries, other projects' stdafx.h."""
        name, includer = re.sub(r"[\\/]+", "/", written[1:-1]), self._open_files[-1]
        parts = name.lower().split("/")
        if written[:1] != '"' or "\0" in name or THIRD_PARTY.intersection(parts) or parts[-1] == "stdafx.h":
            return None
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(includer), name))
        if self.folder.is_outside(beside) and posixpath.exists(self.folder.path / beside):
            cause = f"includes {excerpt(name)}, which lies outside the folder; give a folder that holds both"
            raise LoadError(self._place, cause)
        if posixpath.isfile(self.folder.path / beside):
            return beside
        exact = [file for file in self.folder.named(beside) if file.lower() == beside.lower()]
        on_search_path = self.folder.named(posixpath.normpath(name).lstrip("./"), near=includer)
        return next(iter(exact + on_search_path), None)

    def on_directive_unknown(self, directive: Any, tokens: list[Any], *context: Any) -> bool:
        text = "".join(token.value for token in tokens)
        # Further in, an #error is about the libraries whose headers were left out.
        if directive.value == "error" and self._follows_includes and len(self._open_files) == 1:
            raise LoadError(self._place, f"#error {excerpt(text)}")
        return True

    def _apply_pragmas(self, unit: PreprocessedText) -> None:
        """Notes the packing, and blanks each pragma, which tree-sitter would not parse."""
        unit.packs.append((0, self._pack))
        for found in _PRAGMA.finditer(bytes(unit.text)):
            unit.text[found.start() : found.end()] = re.sub(rb".", b" ", found[0])
            if found[1] == b"pack":
                self._pragma_pack(re.findall(r"\w+", found[2].decode()))
                unit.packs.append((found.start(), self._pack))

    def _pragma_pack(self, words: list[str]) -> None:
        if "push" in words:
            self._packs.append(self._pack)
        elif "pop" in words:
            self._pack = self._packs.pop() if self._packs else None
        elif not words:
            self._pack = None
        if words and words[-1] in ("1", "2", "4", "8", "16"):
            self._pack = int(words[-1])

    def on_unknown_macro_function_in_expr(self, name: str) -> Any:
        return lambda _: 0  # such as __has_feature

    def on_error(self, origin: Any, line: int, message: str) -> None:
        place = self.folder.place(origin.file, line) if isinstance(origin, Origin) else self._place
        is_condition = message.startswith("Could not evaluate")
        raise LoadError(place, "this condition cannot be worked out" if is_condition else excerpt(message))


def condition_of(directive: str, rest: str) -> str:
    """As an `#if` would have it; empty for a directive that has none."""
    if directive in ("ifdef", "elifdef", "ifndef", "elifndef") and (macro := _WORD.match(rest)):
        return f"{'!' * directive.endswith('ndef')}defined({macro[0]})"
    return rest if directive in ("if", "elif") else ""


def _plain_condition(condition: str) -> str:
    """pcpp takes `true` for an undefined macro, and cannot parse a header's name."""
    condition = re.sub(r"__has_(include|cpp_attribute)\s*\([^()]*\)", "0", condition)
    return re.sub(r"\btrue\b", "1", condition)


def _count(pattern: re.Pattern[str], text: str, limit: int) -> int:
    """The number of matches, but no further than just past the limit."""
    return sum(1 for _ in islice(pattern.finditer(text), limit + 1))
