"""Turns a layer's `fields_desc` into a plain function, as `dataclasses` does for `__init__`.

Scapy takes some 30 µs to dissect a small layer. The generated code reads the same fields in a
straight line and makes no `Packet`. It covers well-formed bytes only: at the first surprise it
starts over in the interpreter, which knows how to stop halfway. Only names and numbers from the
layer's declaration enter the source, never bytes from the wire.
"""

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from itertools import takewhile
from typing import Any

from twdissect.common.memo import Memo
from twdissect.fields.composites import Array, Nested
from twdissect.fields.field import DisplayOptions, WireField
from twdissect.fields.foreign import ScapyFieldAdapter, fields_of
from twdissect.fields.interpreter import interpret
from twdissect.fields.layer import Layer
from twdissect.fields.numbers import U8, Bits, Fixed, Integer
from twdissect.fields.strings import Bytes, Text
from twdissect.fields.value_formats import BOOLEAN, Flags, Names

Decoder = Callable[[bytes, int], tuple[dict[str, Any], int, WireField | None]]

# What generated code raises on bytes that end early, or on text that is not valid.
DECODE_ERRORS = (IndexError, ValueError, struct.error)
LONGEST_UNROLLED = 256  # elements of an array
LONGEST_UNROLLED_STRUCTS = 16
LONGEST_DICT_DISPLAY = 15  # a longer one grows as it is filled, and a copy of its keys does not


def decoder(layer: type[Layer], display: DisplayOptions) -> Decoder:
    """`(data, position)` to the fields as JSON, their end, and the field that broke, if any."""
    return _DECODERS.of(layer)(display)


_DECODERS = Memo[type[Layer], Callable[[DisplayOptions], Decoder]](
    lambda layer: cache(partial(_decoder, layer))
)


def _decoder(layer: type[Layer], display: DisplayOptions) -> Decoder:
    careful = partial(interpret, layer, display=display)
    if _has_foreign_field(layer):
        return careful
    source = _FunctionSource(display)
    with source.block("try:"):
        source.add(f"return {source.layer(layer)}, position, None")
    with source.block(f"except {source.bind(DECODE_ERRORS)}:"):
        source.add(f"return {source.bind(careful)}(data, start)")
    return source.function(f"decode_{layer.__name__}", "data, start", "position = start")


@cache
def picker(layer: type[Layer], *names: str) -> Callable[[bytes, int], tuple[Any, ...]]:
    """`(data, position)` to the raw values of the named fields, then the layer's end.

    For the layers that frame others. It raises one of `DECODE_ERRORS` if the bytes end early.
    """
    source = _FunctionSource(DisplayOptions())
    variables: dict[str, str] = {}
    for field in fields_of(layer):
        if field.condition:
            variable = source.variable()
            source.add(f"{variable} = None")
            with source.only_if(field, variables):
                source.add(f"{variable} = {source.read(field, variables)}")
            variables[field.name] = variable
        else:
            variables[field.name] = source.read(field, variables)
    source.add(f"return {', '.join(variables[name] for name in names)}, position")
    return source.function(f"pick_{layer.__name__}", "data, position")


@cache
def presenter(layer: type[Layer], count: int) -> Callable[[Sequence[int]], dict[str, Any]] | None:
    """`count` numbers to the layer's first fields as JSON, if each of those is just one number."""
    fields = fields_of(layer)[:count]
    if not 0 < count == len(fields) or not all(isinstance(field, Integer) for field in fields):
        return None
    source = _FunctionSource(DisplayOptions())
    variables = [source.variable() for _ in fields]
    source.add(f"{', '.join(variables)}, = numbers")
    pairs = {field.label: source.show(field, name) for field, name in zip(fields, variables, strict=True)}
    source.add(f"return {source.dictionary(pairs)}")
    return source.function(f"present_{layer.__name__}", "numbers")


def _has_foreign_field(layer: type[Layer]) -> bool:
    for field in fields_of(layer):
        while isinstance(field, Array):
            field = field.element
        if isinstance(field, ScapyFieldAdapter) or (
            isinstance(field, Nested) and _has_foreign_field(field.layer)
        ):
            return True
    return False


class _FunctionSource:
    """The body of a function being written. Its methods add statements, and return expressions."""

    def __init__(self, display: DisplayOptions) -> None:
        self.display = display
        self.lines: list[str] = []
        self.namespace: dict[str, Any] = {"display": display}
        self.depth = 1
        self.variables = 0
        self.read_ahead: list[str] = []  # the variables of the next fields, where those are read already

    def add(self, line: str) -> None:
        self.lines.append("    " * self.depth + line)

    @contextmanager
    def block(self, opening: str) -> Iterator[None]:
        self.add(opening)
        self.depth += 1
        yield
        self.depth -= 1

    @contextmanager
    def only_if(self, field: WireField, variables: dict[str, str]) -> Iterator[None]:
        tests = ["position < len(data)"] if field.is_optional else []
        if field.condition:
            tests.append(f"{variables[field.condition.field]} in {self.bind(field.condition.values)}")
        with self.block(f"if {' and '.join(tests) or True}:"):
            yield

    def bind(self, value: Any) -> str:
        name = f"bound_{len(self.namespace)}"
        self.namespace[name] = value
        return name

    def variable(self) -> str:
        self.variables += 1
        return f"value_{self.variables}"

    def function(self, name: str, parameters: str, first_line: str = "") -> Callable[..., Any]:
        text = "\n".join([f"def function({parameters}):", f"    {first_line}", *self.lines])
        exec(compile(text, f"<{name}>", "exec"), self.namespace)
        function: Callable[..., Any] = self.namespace["function"]
        return function

    def dictionary(self, pairs: dict[str, str]) -> str:
        result = self.variable()
        if len(pairs) <= LONGEST_DICT_DISPLAY:
            self.add(f"{result} = {{{', '.join(f'{key!r}: {value}' for key, value in pairs.items())}}}")
        else:
            self.add(f"{result} = {self.bind(dict.fromkeys(pairs))}.copy()")
            for key, value in pairs.items():
                self.add(f"{result}[{key!r}] = {value}")
        return result

    def layer(self, layer: type[Layer]) -> str:
        """One dict for the fields that are always there, then a statement for each other."""
        fields = [field for field in fields_of(layer) if not _leaves_no_trace(field)]
        variables: dict[str, str] = {}
        pairs = {}
        hidden_if_zero = []
        while fields and not (fields[0].condition or _is_often_absent(fields[0])):
            if not self.read_ahead:
                self.read_together([*takewhile(_is_mergeable, fields)])
                self.read_several(fields)
            field = fields.pop(0)
            shown = self.value(field, variables)
            if field.is_quiet:
                hidden_if_zero.append((field, shown))
            elif not field.is_framing:
                pairs[field.label] = shown
        result = self.dictionary(pairs)
        for field, shown in hidden_if_zero:
            self.add(f"if {variables[field.name]}: {result}[{field.label!r}] = {shown}")
        for field in fields:
            start = len(self.lines)
            with self.only_if(field, variables):
                shown = self.value(field, variables)
                if not field.is_framing:
                    guard = f"if {variables[field.name]}: " if field.is_quiet else ""
                    self.add(f"{guard}{result}[{field.label!r}] = {shown}")
            if field.name in variables and any(field.name in later.looks_at() for later in fields):
                self.lines.insert(start, "    " * self.depth + f"{variables[field.name]} = None")
        return result

    def value(self, field: WireField, variables: dict[str, str]) -> str:
        """Read the field; the expression is its JSON."""
        if isinstance(field, Nested):
            return self.layer(field.layer)
        if isinstance(field, Array) and field.element.width:
            return self.array(field, variables)
        variables[field.name] = self.read(field, variables)
        return self.show(field, variables[field.name])

    def array(self, field: Array, variables: dict[str, str]) -> str:
        result, element = self.variable(), field.element
        if isinstance(field.count, int) and 1 < field.count <= LONGEST_UNROLLED and _is_mergeable(element):
            self.read_together([element] * field.count)
            self.add(f"{result} = [{', '.join(self.value(element, {}) for _ in range(field.count))}]")
            return result
        inner = fields_of(element.layer) if isinstance(element, Nested) else ()
        is_flat = bool(inner) and all(map(_is_mergeable, inner))
        if is_flat and isinstance(field.count, int) and 1 < field.count <= LONGEST_UNROLLED_STRUCTS:
            self.read_together([*inner] * field.count)
            self.add(f"{result} = [{', '.join(self.value(element, {}) for _ in range(field.count))}]")
            return result
        self.add(f"{result} = []")
        if is_flat and isinstance(field.count, int):
            layout = _layout_of(inner)
            size, self.read_ahead = layout.size * field.count, [self.variable() for _ in inner]
            self.add(f"position += {size}")
            self.add("if position > len(data): raise IndexError")
            rows = f"{self.bind(layout.iter_unpack)}(data[position - {size} : position])"
            with self.block(f"for {', '.join(self.read_ahead)}, in {rows}:"):
                self.add(f"{result}.append({self.value(element, {})})")
            return result
        count = f"{variables[field.count]} or 0" if isinstance(field.count, str) else field.count
        with self.block("while position < len(data):" if count is None else f"for _ in range({count}):"):
            self.add(f"{result}.append({self.value(element, dict(variables))})")
        return result

    def read_together(self, fields: list[Any]) -> None:
        if len(fields) > 1:
            layout = _layout_of(fields)
            self.read_ahead = [self.variable() for _ in fields]
            self.add(f"{', '.join(self.read_ahead)} = {self.bind(layout.unpack_from)}(data, position)")
            self.add(f"position += {layout.size}")

    def read_several(self, fields: list[WireField]) -> None:
        """With one call, the first fields that share a `read_several`."""
        read = _reader_of_several(fields[0])
        count = len([*takewhile(lambda field: _reader_of_several(field) is read, fields)])
        if read and count > 1:
            self.read_ahead = [self.variable() for _ in range(count)]
            self.add(f"{', '.join(self.read_ahead)}, position = {self.bind(read)}(data, position, {count})")

    def read(self, field: WireField, variables: dict[str, str]) -> str:
        """Read the field into a variable, as Scapy would keep it."""
        if self.read_ahead:
            return self.read_ahead.pop(0)
        name = self.variable()
        seen = ", ".join(f"{need!r}: {variables[need]}" for need in field.needs)
        call = (
            f"{name}, position = {self.bind(field.read)}(data, position, {f'{{{seen}}}' if seen else None})"
        )
        if isinstance(field, Bits):
            self.add(f"{name} = {self.bind(field.bits.read)}(data, position)")
        elif isinstance(field, U8):
            self.add(f"{name} = data[position]")
        elif isinstance(field, Fixed):
            self.add(f"{name}, = {self.bind(field.layout.unpack_from)}(data, position)")
        elif isinstance(field, Integer) and field.by_first_byte:
            self.add(f"{name} = {self.bind(field.by_first_byte)}[data[position]]")
            self.add(f"if {name} is None: {call}")
            self.add("else: position += 1")
        elif type(field).read is Bytes.read and field.needs:
            size = variables[field.needs[0]]
            self.add(f"{name} = data[position : position + ({size} or 0)]")
            self.add(f"if len({name}) != {size}: {call}")
            self.add(f"else: position += {size}")
        elif type(field) is Text:
            self.add(f"{name} = data[position : data.index(0, position)]")
            self.add(f"position += len({name}) + 1")
        else:
            self.add(call)
        if isinstance(field, Bits | Fixed) and field.width:
            self.add(f"position += {field.width}")
        return name

    def show(self, field: WireField, name: str) -> str:
        if type(field).present is Bytes.present:
            shown = f"{name}.hex()"
        elif type(field) is Text and self.display.errors == "strict":
            shown = f"{name}.decode()"
        elif not isinstance(field, Integer) or type(field).present is not Integer.present:
            shown = f"{self.bind(field.present)}({name}, display)"
        elif field.value_format.is_number:
            shown = name
        elif type(field.value_format) is Names:
            shown = f"{self.bind(field.value_format.names)}.get({name}, {name})"
        elif type(field.value_format) is Flags:
            shown = f"[*{self.bind(field.value_format.sets)}[{name}]]"
        elif field.value_format is BOOLEAN:
            shown = f"({name} == 1 if 0 <= {name} <= 1 else {name})"
        else:
            shown = f"{self.bind(field.value_format.present)}({name})"
        return shown


def _layout_of(fields: Sequence[Any]) -> struct.Struct:
    return struct.Struct("<" + "".join(field.layout.format[1:] for field in fields))


def _is_mergeable(field: WireField) -> bool:
    """Whether one `struct` can read it along with its neighbours."""
    return isinstance(field, Fixed) and field.layout.format[0] == "<" and not field.condition


def _reader_of_several(field: WireField) -> object:
    return field.read_several if isinstance(field, Integer) and not field.condition else None


def _leaves_no_trace(field: WireField) -> bool:
    return field.is_framing and field.width == 0 and not isinstance(field, Bits)


def _is_often_absent(field: WireField) -> bool:
    """A missing number raises, and so reaches the interpreter; other fields may read as empty."""
    return field.is_optional and not isinstance(field, Integer)
