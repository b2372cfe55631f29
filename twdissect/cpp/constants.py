"""Looks names up in a side's source, and works out its constant expressions."""

import operator
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice

from tree_sitter import Node

from twdissect.common.user_files import LoadError, SourceLocation
from twdissect.cpp.preprocessor import Preprocessor
from twdissect.cpp.problems import UnknownLayout, excerpt
from twdissect.cpp.scopes import Scope, ScopedNode, Symbol, field_of, parse, text_of

MAX_NUMBER = 2**64
MAX_NAME_DEPTH = 40  # of names that are defined through each other
MAX_DEPENDENCIES = 16  # constants that are passed on with a value, to explain it; the most basic ones

_NUMBER = re.compile(r"([-+]?)(0x[0-9a-f]{1,16}|0b[01]{1,64}|0[0-7]{0,22}|[1-9]\d{0,19})(?:[ulz]*|u?i64)")
_UNARY: dict[str, Callable[[int], int]] = {
    "-": operator.neg, "+": operator.pos, "~": operator.invert, "!": operator.not_,
}  # fmt: skip
_BINARY: dict[str, Callable[[int, int], int]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul,
    "/": lambda left, right: abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1),
    "%": lambda left, right: abs(left) % abs(right) * (-1 if left < 0 else 1),
    "<<": lambda left, right: left << min(right, 128), ">>": operator.rshift,
    "&": operator.and_, "|": operator.or_, "^": operator.xor,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
    "==": operator.eq, "!=": operator.ne,
    "&&": lambda left, right: bool(left and right), "||": lambda left, right: bool(left or right),
}  # fmt: skip


class Evaluator:
    """`find_elsewhere` reads the header that defines a name, if there is one, and says whether it did."""

    def __init__(self, preprocessor: Preprocessor, find_elsewhere: Callable[[str], bool]) -> None:
        self.preprocessor, self._find_elsewhere = preprocessor, find_elsewhere
        self.top = Scope()
        self._values: dict[int, tuple[int, dict[str, int]]] = {}  # by node, with the constants behind each
        self._steps: dict[int, tuple[Node | None, int]] = {}  # by enumerator; see `_count_enumerators`
        self._being_defined: list[int] = []

    def size_of(self, scoped: ScopedNode) -> int:
        raise NotImplementedError

    def lookup(self, name: str, scope: Scope | None = None) -> Symbol | None:
        *path, last = (word.strip() for word in name.strip(":").split("::"))
        scopes = list((scope or self.top).outwards())
        for word in path:
            within = next(filter(None, (each.scope_named(word) for each in scopes)), None)
            scopes = [within, *within.used] if within else []
        return next((each.symbols[last] for each in scopes if last in each.symbols), None)

    def search(self, name: str, scope: Scope | None = None) -> Symbol | None:
        """As `lookup`, in the headers that have not been read as well."""
        for word in reversed(name.split("::")):
            while not self.lookup(name, scope) and name not in self.preprocessor.macros:
                if not self._find_elsewhere(word.strip()):
                    break
        return self.lookup(name, scope)

    @contextmanager
    def defining(self, scoped: ScopedNode) -> Iterator[None]:
        if scoped.node.id in self._being_defined:
            raise UnknownLayout(scoped.place, "this is defined through itself")
        if len(self._being_defined) >= MAX_NAME_DEPTH:
            raise UnknownLayout(scoped.place, f"this is defined through over {MAX_NAME_DEPTH} other names")
        self._being_defined.append(scoped.node.id)
        try:
            yield
        finally:
            self._being_defined.pop()

    def number(self, scoped: ScopedNode, used: dict[str, int]) -> int:
        """The expression's value. The constants that it depends on are added to `used`."""
        value = self._number(scoped, used)
        for macro in scoped.unit.macros(scoped.node.start_byte, scoped.node.end_byte):
            if (plain := self._macro_literal(macro)) is not None:
                used[macro] = plain
        return value

    def value(self, symbol: Symbol, used: dict[str, int]) -> int:
        if symbol.node.id not in self._values:
            with self.defining(symbol.definition):
                self._define(symbol)
        value, dependencies = self._values[symbol.node.id]
        used.update(islice(dependencies.items(), MAX_DEPENDENCIES))
        return value

    def macro_value(self, name: str, place: SourceLocation) -> int:
        if (plain := self._macro_literal(name)) is not None:
            return plain
        unit = self.preprocessor.unit_of(f"int value = {name};", place)
        scoped = ScopedNode(parse(unit.text), self.top, unit)
        return self._number(scoped.at(scoped.node.child(0)).field("declarator").field("value"), {})

    def _macro_literal(self, name: str) -> int | None:
        return literal(self.preprocessor.expansion(name).strip("() "))

    def _define(self, symbol: Symbol) -> None:
        scoped, dependencies = symbol.definition, dict[str, int]()
        if symbol.kind == "enumerator":
            self._values[symbol.node.id] = self._enumerator_value(symbol)
        elif symbol.kind == "constant":
            given = field_of(symbol.node, "value") or field_of(symbol.parent, "default_value")
            self._values[symbol.node.id] = self.number(scoped.at(given), dependencies), dependencies
        else:
            raise UnknownLayout(scoped.place, "a type stands where a number is needed")

    def _enumerator_value(self, symbol: Symbol) -> tuple[int, dict[str, int]]:
        enum = symbol.declaration
        if symbol.node.id not in self._steps:
            self._count_enumerators(enum.field("body").node)
        start, steps = self._steps[symbol.node.id]
        if start is None:
            return steps, {}
        if start.type != "enumerator" or start.has_error:
            raise enum.at(start).not_understood()
        if start.id not in self._values:
            dependencies: dict[str, int] = {}
            self._values[start.id] = self.number(enum.at(start).field("value"), dependencies), dependencies
        value, dependencies = self._values[start.id]
        return value + steps, dependencies

    def _count_enumerators(self, body: Node) -> None:
        """Notes from which enumerator each one counts on, and how far. Bad syntax spoils the count."""
        start, steps = None, -1
        for node in body.named_children:
            is_plain = node.type == "enumerator" and not node.has_error and not field_of(node, "value")
            start, steps = (start, steps + 1) if is_plain else (node, 0)
            self._steps[node.id] = start, steps

    def _number(self, scoped: ScopedNode, used: dict[str, int]) -> int:
        try:
            value = self._by_syntax(scoped, used)
        except LoadError:
            raise
        except (KeyError, ValueError, ZeroDivisionError):
            value = None
        if value is None or scoped.node.has_error:
            raise scoped.not_understood()
        if abs(value) > MAX_NUMBER:
            raise UnknownLayout(scoped.place, f"`{excerpt(text_of(scoped.node))}` overflows")
        return int(value)

    def _by_syntax(self, scoped: ScopedNode, used: dict[str, int]) -> int | None:
        def operand(name: str) -> int:
            return self._number(scoped.field(name), used)

        node = scoped.node
        match node.type:
            case "number_literal":
                return literal(text_of(node))
            case "true" | "false":
                return node.type == "true"
            case "char_literal":
                return ord(text_of(node)[1]) if len(text_of(node)) == len("'a'") else None
            case "identifier" | "qualified_identifier":
                return self._named(scoped, used)
            case "parenthesized_expression" | "initializer_list" | "argument_list":
                (inner,) = node.named_children
                return self._number(scoped.at(inner), used)
            case "unary_expression":
                return _UNARY[text_of(field_of(node, "operator"))](operand("argument"))
            case "binary_expression":
                return _BINARY[text_of(field_of(node, "operator"))](operand("left"), operand("right"))
            case "conditional_expression":
                return operand("consequence" if operand("condition") else "alternative")
            case "cast_expression":
                return operand("value")
            case "call_expression" if text_of(node).startswith(("static_cast", "int(")):
                return operand("arguments")
            case "sizeof_expression":
                return self.size_of(scoped)
        return None

    def _named(self, scoped: ScopedNode, used: dict[str, int]) -> int:
        name = text_of(scoped.node)
        if symbol := self.search(name, scoped.scope):
            value = self.value(symbol, used)
        elif name in self.preprocessor.macros and name not in scoped.unit.macros(0, len(scoped.unit.text)):
            value = self.macro_value(name, scoped.place)  # from a header that was read later
        else:
            raise UnknownLayout(scoped.place, f"{excerpt(name)} is not defined")
        used[name.rpartition("::")[2]] = value
        return value


def literal(text: str) -> int | None:
    if not (found := _NUMBER.fullmatch(text.lower().replace("'", ""))):
        return None
    sign, digits = found.groups()
    return int(sign + digits, 8 if digits.isdigit() and digits[0] == "0" else 0)
