"""Lays out C++ types as GCC for i386 and Visual C++ do. An uncertain layout is refused, never guessed."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from tree_sitter import Node

from twdissect.common.user_files import LoadError
from twdissect.cpp.constants import Evaluator
from twdissect.cpp.layouts import BYTE, Member, Record, Repeated, Scalar, Type, built_in, innermost
from twdissect.cpp.preprocessor import Preprocessor
from twdissect.cpp.problems import UnknownLayout, excerpt
from twdissect.cpp.scopes import (
    RECORDS,
    Scope,
    ScopedNode,
    Symbol,
    declared_name,
    field_of,
    is_static,
    text_of,
)

MAX_TYPE_BYTES = 1024 * 1024  # bytes; the largest packet that is known has 26 kB
MAX_TYPE_DEPTH = 12  # structs and arrays within each other
MAX_MEMBERS = 4096  # of a struct, with those of the structs within
MAX_ALL_MEMBERS = 50_000  # of all structs together, each with those that it inherits

_NAMES = ("identifier", "field_identifier", "type_identifier", "primitive_type")
_NO_DATA = (
    "access_specifier", "alias_declaration", "declaration", "friend_declaration", "function_definition",
    "static_assert_declaration", "template_declaration", "type_definition", "using_declaration",
)  # fmt: skip


class Types(Evaluator):
    def __init__(self, preprocessor: Preprocessor, find_elsewhere: Callable[[str], bool]) -> None:
        super().__init__(preprocessor, find_elsewhere)
        macros = self.preprocessor.macros
        self.long_size = 8 if "__LP64__" in macros else 4
        self._widest_alignment = 8 if "_MSC_VER" in macros else self.long_size
        self._types: dict[int, Type | UnknownLayout] = {}
        self._member_count = 0

    def named(self, symbol: Symbol) -> Type:
        """The type that a struct, an enum or a typedef stands for."""
        if symbol.node.id not in self._types:
            try:
                with self.defining(symbol.definition):
                    self._types[symbol.node.id] = self._defined(symbol)
            except UnknownLayout as problem:
                self._types[symbol.node.id] = problem
        if isinstance(found := self._types[symbol.node.id], UnknownLayout):
            raise UnknownLayout(found.place, found.cause)
        return found

    def measured(self, sizeof: ScopedNode) -> Type:
        """The type within a `sizeof`, which tree-sitter may take for a variable."""
        inner = sizeof.at(field_of(sizeof.node, "type") or field_of(sizeof.node, "value"))
        while inner.node.type == "parenthesized_expression":
            inner = inner.at(inner.node.named_child(0))
        return self._specified(inner)

    def size_of(self, scoped: ScopedNode) -> int:
        return self.measured(scoped).size

    def enumerators(self, enum: ScopedNode) -> dict[str, int]:
        """Those whose values can be worked out."""
        found = {}
        for name, symbol in enum.scope.inside(enum.node, enum.unit).symbols.items():
            with suppress(UnknownLayout):
                found[name] = self.value(symbol, {})
        return found

    def _defined(self, symbol: Symbol) -> Type:
        scoped = symbol.definition
        match symbol.kind:
            case "record":
                return self._record(scoped)
            case "enum":
                has_base = field_of(scoped.node, "base")
                base = self._specified(scoped.field("base")) if has_base else Scalar("signed", 4)
                if isinstance(base, Scalar):
                    return replace(base, names=self.enumerators(scoped))
            case "alias":
                return self._specified(scoped.field("type"))
            case "typedef":
                found = self._declared(symbol.declaration, scoped.node)
                return replace(found, name=declared_name(scoped.node)) if isinstance(found, Record) else found
        raise UnknownLayout(scoped.place, "a number stands where a type is needed")

    def _specified(self, scoped: ScopedNode) -> Type:
        node = scoped.node
        if node.type == "type_descriptor":
            return self._declared(scoped, field_of(node, "declarator"))
        if node.type in (*RECORDS, "enum_specifier"):
            if not field_of(node, "body"):
                return self._specified(scoped.field("name"))
            return self.named(Symbol("record" if node.type in RECORDS else "enum", node, node, *scoped[1:]))
        name = " ".join(text_of(node).split())
        if name.replace(" ", "").startswith("std::array<"):
            arguments = scoped.field("name").field("arguments").node.named_children
            return self._repeated(self._specified(scoped.at(arguments[0])), scoped.at(arguments[-1]))
        if "<" in name or name == "std::string":
            raise UnknownLayout(scoped.place, f"{excerpt(name)} has no fixed layout")
        if symbol := self.lookup(name, scoped.scope):
            return self.named(symbol)
        if scalar := built_in(name, self.long_size):
            return scalar
        if symbol := self.search(name, scoped.scope):
            return self.named(symbol)
        raise UnknownLayout(scoped.place, f"the type {excerpt(name)} is not defined")

    def _declared(self, declaration: ScopedNode, declarator: Node | None) -> Type:
        counts = []
        while declarator and declarator.type.endswith("array_declarator"):
            counts.append(field_of(declarator, "size"))
            declarator = field_of(declarator, "declarator")
        if declarator is None or declarator.type in _NAMES:
            found = self._specified(declaration.field("type"))
        else:
            found = Scalar("pointer", self.long_size)
        for count in counts:
            found = self._repeated(found, declaration.at(count)) if count else Repeated(found, 0, {})
        return found

    def _repeated(self, element: Type, size: ScopedNode) -> Repeated:
        constants: dict[str, int] = {}
        count = self.number(size, constants)
        if count < 0:
            raise UnknownLayout(size.place, f"an array has {count} elements")
        if count * max(1, element.size) > MAX_TYPE_BYTES:
            raise LoadError(size.place, f"an array of {count:,} elements is over {MAX_TYPE_BYTES >> 20} MB")
        if _depth(element) >= MAX_TYPE_DEPTH:
            raise LoadError(size.place, f"arrays and structs are nested over {MAX_TYPE_DEPTH} deep")
        return Repeated(element, count, constants)

    def _record(self, scoped: ScopedNode) -> Record:
        is_packed = any(b"packed" in (node.text or b"") for node in _attributes(scoped.node))
        pack = 1 if is_packed else scoped.unit.pack(scoped.node.start_byte) or self._widest_alignment
        is_union = scoped.node.type == "union_specifier"
        members: list[Member] = []
        size, alignment = 0, 1
        for member in self._members(scoped):
            self._member_count += 1
            if self._member_count > MAX_ALL_MEMBERS:
                raise LoadError(scoped.place, f"the structs have over {MAX_ALL_MEMBERS:,} members in all")
            own_alignment = min(pack, self._alignment(member.type))
            alignment = max(alignment, own_alignment)
            if not is_union and (gap := -size % own_alignment):
                members.append(Member("", Repeated(BYTE, gap, {}), member.place))
                size += gap
            members.append(member)
            size = max(size, member.type.size) if is_union else size + member.type.size
        if gap := -size % alignment if size else 1:
            members.append(Member("", Repeated(BYTE, gap, {}), scoped.place))
        depth = 1 + max(_depth(member.type) for member in members)
        member_count = sum(getattr(innermost(member.type), "member_count", 1) for member in members)
        if size > MAX_TYPE_BYTES or depth > MAX_TYPE_DEPTH or member_count > MAX_MEMBERS:
            limits = f"{MAX_TYPE_BYTES >> 20} MB, {MAX_MEMBERS:,} members or {MAX_TYPE_DEPTH} levels"
            raise LoadError(scoped.place, f"a struct has over {limits}")
        name = text_of(field_of(scoped.node, "name"))
        return Record(
            name, tuple(members), size + gap, alignment, scoped.place, is_union, depth, member_count
        )

    def _alignment(self, type_: Type) -> int:
        inner = innermost(type_)
        return inner.alignment if isinstance(inner, Record) else min(inner.size, self._widest_alignment)

    def _members(self, record: ScopedNode) -> Iterator[Member]:
        body = record.field("body")._replace(scope=record.scope.inside(record.node, record.unit))
        yield from self._inherited(record, body.scope)
        around = record.unit.origin(record.node.start_byte).condition
        for node in body.node.children:
            scoped = body.at(node)
            if any(child.type == "virtual" for child in node.children):
                raise UnknownLayout(scoped.place, "a class with virtual functions has no fixed layout")
            if node.type in _NO_DATA or not node.is_named or is_static(node):
                if node.type == "declaration" and node.has_error:
                    raise scoped.not_understood()
                continue
            if node.type != "field_declaration" or _has_error_of_its_own(node):
                raise scoped.not_understood()
            if any(child.type == "bitfield_clause" for child in node.children):
                raise UnknownLayout(scoped.place, "bit-fields are laid out as each compiler likes")
            condition = record.unit.origin(node.start_byte).condition
            for name, type_ in self._variables(scoped):
                yield Member(name, type_, scoped.place, "" if condition == around else condition)

    def _variables(self, declaration: ScopedNode) -> Iterator[tuple[str, Type]]:
        declarators = declaration.node.children_by_field_name("declarator")
        specifier = declaration.field("type")
        if not declarators and specifier.node.type in RECORDS and not field_of(specifier.node, "name"):
            yield "data", self._specified(specifier)
        for declarator in declarators:
            if not _is_function(declarator):
                yield declared_name(declarator), self._declared(declaration, declarator)

    def _inherited(self, record: ScopedNode, scope: Scope) -> Iterator[Member]:
        clauses = (node for node in record.node.children if node.type == "base_class_clause")
        for node in (node for clause in clauses for node in clause.children):
            if node.type == "virtual":
                raise UnknownLayout(record.place, "a class with a virtual base has no fixed layout")
            if node.is_named and node.type != "access_specifier":
                base, symbol = self._specified(record.at(node)), self.lookup(text_of(node), record.scope)
                if not isinstance(base, Record) or not symbol:
                    raise record.at(node).not_understood()
                scope.used += filter(None, [symbol.inner_scope])
                if any(member.name for member in base.members):
                    yield from base.members


def _depth(type_: Type) -> int:
    return 1 + _depth(type_.element) if isinstance(type_, Repeated) else getattr(type_, "depth", 0)


def _attributes(record: Node) -> list[Node]:
    beside = [*record.children, record.next_named_sibling]
    return [node for node in beside if node and node.type == "attribute_specifier"]


def _has_error_of_its_own(declaration: Node) -> bool:
    """A struct that is declared within it answers for itself."""
    return any(child.has_error and child.type not in RECORDS for child in declaration.children)


def _is_function(declarator: Node) -> bool:
    while declarator.type in ("pointer_declarator", "reference_declarator"):
        declarator = declarator.named_children[-1]
    inner = field_of(declarator, "declarator")
    is_function_pointer = inner is not None and inner.type == "parenthesized_declarator"
    return declarator.type == "function_declarator" and not is_function_pointer
