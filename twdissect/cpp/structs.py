"""Lays out C++ types as GCC for i386 and Visual C++ do. What is not certain is `Unsized`, never guessed."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from tree_sitter import Node

from twdissect.cpp.constants import Evaluator, Site, site_of
from twdissect.cpp.layouts import (
    BYTE,
    Member,
    Record,
    Repeated,
    Scalar,
    Type,
    built_in,
    innermost,
)
from twdissect.cpp.preprocessor import Preprocessor
from twdissect.cpp.problems import HeaderError, Unsized, excerpt
from twdissect.cpp.scopes import (
    RECORDS,
    Scope,
    Symbol,
    declared_name,
    is_static,
    part,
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
        self._long_size = 8 if "__LP64__" in macros else 4
        self._widest_alignment = 8 if "_MSC_VER" in macros else self._long_size
        self._types: dict[int, Type | Unsized] = {}
        self._member_count = 0

    def named(self, symbol: Symbol) -> Type:
        """The type that a struct, an enum or a typedef stands for."""
        if symbol.node.id not in self._types:
            try:
                with self.defining(site_of(symbol)):
                    self._types[symbol.node.id] = self._defined(symbol)
            except Unsized as problem:
                self._types[symbol.node.id] = problem
        if isinstance(found := self._types[symbol.node.id], Unsized):
            raise Unsized(found.place, found.cause)
        return found

    def measured(self, sizeof: Site) -> Type:
        """The type within a `sizeof`, which tree-sitter may take for a variable."""
        inner = sizeof.at(part(sizeof.node, "type") or part(sizeof.node, "value"))
        while inner.node.type == "parenthesized_expression":
            inner = inner.at(inner.node.named_child(0))
        return self._specified(inner)

    def size_of(self, site: Site) -> int:
        return self.measured(site).size

    def scope_of(self, symbol: Symbol) -> Scope | None:
        node = part(symbol.parent, "type") if symbol.kind == "typedef" else symbol.node
        return symbol.scope.inside(node, symbol.unit) if node and part(node, "body") else None

    def enumerators(self, enum: Site) -> dict[str, int]:
        """Those whose values can be worked out."""
        found = {}
        for name, symbol in enum.scope.inside(enum.node, enum.unit).symbols.items():
            with suppress(Unsized):
                found[name] = self.value(symbol, {})
        return found

    def _defined(self, symbol: Symbol) -> Type:
        site = site_of(symbol)
        match symbol.kind:
            case "record":
                return self._record(site)
            case "enum":
                base = self._specified(site.part("base")) if part(site.node, "base") else Scalar("signed", 4)
                if isinstance(base, Scalar):
                    return replace(base, names=self.enumerators(site))
            case "alias":
                return self._specified(site.part("type"))
            case "typedef":
                found = self._declared(site.at(symbol.parent), site.node)
                return replace(found, name=declared_name(site.node)) if isinstance(found, Record) else found
        raise Unsized(site.place, "a number stands where a type is needed")

    def _specified(self, site: Site) -> Type:
        node = site.node
        if node.type == "type_descriptor":
            return self._declared(site, part(node, "declarator"))
        if node.type in (*RECORDS, "enum_specifier"):
            if not part(node, "body"):
                return self._specified(site.part("name"))
            return self.named(Symbol("record" if node.type in RECORDS else "enum", node, node, *site[1:]))
        name = " ".join(text_of(node).split())
        if name.replace(" ", "").startswith("std::array<"):
            arguments = site.part("name").part("arguments").node.named_children
            return self._repeated(self._specified(site.at(arguments[0])), site.at(arguments[-1]))
        if "<" in name or name == "std::string":
            raise Unsized(site.place, f"{excerpt(name)} has no fixed layout")
        if symbol := self.lookup(name, site.scope):
            return self.named(symbol)
        if scalar := built_in(name, self._long_size):
            return scalar
        if symbol := self.search(name, site.scope):
            return self.named(symbol)
        raise Unsized(site.place, f"the type {excerpt(name)} is not defined")

    def _declared(self, declaration: Site, declarator: Node | None) -> Type:
        counts = []
        while declarator and declarator.type.endswith("array_declarator"):
            counts.append(part(declarator, "size"))
            declarator = part(declarator, "declarator")
        if declarator is None or declarator.type in _NAMES:
            found = self._specified(declaration.part("type"))
        else:
            found = Scalar("pointer", self._long_size)
        for count in counts:
            found = self._repeated(found, declaration.at(count)) if count else Repeated(found, 0, {})
        return found

    def _repeated(self, element: Type, size: Site) -> Repeated:
        constants: dict[str, int] = {}
        count = self.number(size, constants)
        if count < 0:
            raise Unsized(size.place, f"an array has {count} elements")
        if count * max(1, element.size) > MAX_TYPE_BYTES:
            raise HeaderError(size.place, f"an array of {count:,} elements is over {MAX_TYPE_BYTES >> 20} MB")
        if _depth(element) >= MAX_TYPE_DEPTH:
            raise HeaderError(size.place, f"arrays and structs are nested over {MAX_TYPE_DEPTH} deep")
        return Repeated(element, count, constants)

    def _record(self, site: Site) -> Record:
        is_packed = any(b"packed" in (node.text or b"") for node in _attributes(site.node))
        pack = 1 if is_packed else site.unit.origin(site.node.start_byte).pack or self._widest_alignment
        is_union = site.node.type == "union_specifier"
        members: list[Member] = []
        size, alignment = 0, 1
        for member in self._members(site):
            self._member_count += 1
            if self._member_count > MAX_ALL_MEMBERS:
                raise HeaderError(site.place, f"the structs have over {MAX_ALL_MEMBERS:,} members in all")
            own_alignment = min(pack, self._alignment(member.type))
            alignment = max(alignment, own_alignment)
            if not is_union and (gap := -size % own_alignment):
                members.append(Member("", Repeated(BYTE, gap, {}), member.place))
                size += gap
            members.append(member)
            size = max(size, member.type.size) if is_union else size + member.type.size
        if gap := -size % alignment if size else 1:
            members.append(Member("", Repeated(BYTE, gap, {}), site.place))
        depth = 1 + max(_depth(member.type) for member in members)
        member_count = sum(getattr(innermost(member.type), "member_count", 1) for member in members)
        if size > MAX_TYPE_BYTES or depth > MAX_TYPE_DEPTH or member_count > MAX_MEMBERS:
            limits = f"{MAX_TYPE_BYTES >> 20} MB, {MAX_MEMBERS:,} members or {MAX_TYPE_DEPTH} levels"
            raise HeaderError(site.place, f"a struct has over {limits}")
        name = text_of(part(site.node, "name"))
        return Record(name, tuple(members), size + gap, alignment, site.place, is_union, depth, member_count)

    def _alignment(self, type_: Type) -> int:
        inner = innermost(type_)
        return inner.alignment if isinstance(inner, Record) else min(inner.size, self._widest_alignment)

    def _members(self, record: Site) -> Iterator[Member]:
        body = Site(record.part("body").node, record.scope.inside(record.node, record.unit), record.unit)
        yield from self._inherited(record, body.scope)
        around = record.unit.origin(record.node.start_byte).condition
        for node in body.node.children:
            site = body.at(node)
            if any(child.type == "virtual" for child in node.children):
                raise Unsized(site.place, "a class with virtual functions has no fixed layout")
            if node.type in _NO_DATA or not node.is_named or is_static(node):
                if node.type == "declaration" and node.has_error:
                    raise site.not_understood()
                continue
            if node.type != "field_declaration" or _has_error_of_its_own(node):
                raise site.not_understood()
            if any(child.type == "bitfield_clause" for child in node.children):
                raise Unsized(site.place, "bit-fields are laid out as each compiler likes")
            condition = record.unit.origin(node.start_byte).condition
            for name, type_ in self._variables(site):
                yield Member(name, type_, site.place, "" if condition == around else condition)

    def _variables(self, declaration: Site) -> Iterator[tuple[str, Type]]:
        declarators = declaration.node.children_by_field_name("declarator")
        specifier = declaration.part("type")
        if not declarators and specifier.node.type in RECORDS and not part(specifier.node, "name"):
            yield "data", self._specified(specifier)
        for declarator in declarators:
            if not _is_function(declarator):
                yield declared_name(declarator), self._declared(declaration, declarator)

    def _inherited(self, record: Site, scope: Scope) -> Iterator[Member]:
        clauses = (node for node in record.node.children if node.type == "base_class_clause")
        for node in (node for clause in clauses for node in clause.children):
            if node.type == "virtual":
                raise Unsized(record.place, "a class with a virtual base has no fixed layout")
            if node.is_named and node.type != "access_specifier":
                base, symbol = self._specified(record.at(node)), self.lookup(text_of(node), record.scope)
                if not isinstance(base, Record) or not symbol:
                    raise record.at(node).not_understood()
                scope.used += filter(None, [self.scope_of(symbol)])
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
    inner = part(declarator, "declarator")
    is_function_pointer = inner is not None and inner.type == "parenthesized_declarator"
    return declarator.type == "function_declarator" and not is_function_pointer
