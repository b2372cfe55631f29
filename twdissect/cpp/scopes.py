"""The names that parsed C++ declares, by namespace and class. A body is indexed when it is first asked."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser

from twdissect.common.user_files import SourceLocation
from twdissect.cpp.preprocessor import PreprocessedText
from twdissect.cpp.problems import UnknownLayout, excerpt

RECORDS = ("struct_specifier", "class_specifier", "union_specifier")
_DECLARATIONS = ("declaration", "field_declaration", "type_definition")
_TRANSPARENT = ("linkage_specification", "declaration_list", "ERROR")
_LANGUAGE = Language(tree_sitter_cpp.language())


def parse(text: bytes | bytearray) -> Node:
    return Parser(_LANGUAGE).parse(bytes(text)).root_node


def text_of(node: Node | None) -> str:
    return node.text.decode() if node and node.text else ""


def field_of(node: Node, name: str) -> Node | None:
    return node.child_by_field_name(name)


class ScopedNode(NamedTuple):
    """A piece of syntax, with what it takes to understand it."""

    node: Node
    scope: "Scope"
    unit: PreprocessedText

    @property
    def place(self) -> SourceLocation:
        return self.unit.place(self.node.start_byte)

    def at(self, node: Node | None) -> "ScopedNode":
        if node is None or node.is_missing:
            raise self.not_understood()
        return ScopedNode(node, self.scope, self.unit)

    def field(self, name: str) -> "ScopedNode":
        return self.at(field_of(self.node, name))

    def not_understood(self) -> UnknownLayout:
        return UnknownLayout(self.place, f"`{excerpt(text_of(self.node))}` is not understood")


class Symbol(NamedTuple):
    """`node` is a type's specifier, or the declarator or enumerator that has the name."""

    kind: Literal["record", "enum", "typedef", "alias", "enumerator", "constant"]
    node: Node
    parent: Node  # the declaration, or the enum
    scope: "Scope"
    unit: PreprocessedText

    @property
    def definition(self) -> ScopedNode:
        return ScopedNode(self.node, self.scope, self.unit)

    @property
    def declaration(self) -> ScopedNode:
        return ScopedNode(self.parent, self.scope, self.unit)

    @property
    def place(self) -> SourceLocation:
        return self.definition.place

    @property
    def inner_scope(self) -> "Scope | None":
        node = field_of(self.parent, "type") if self.kind == "typedef" else self.node
        return self.scope.inside(node, self.unit) if node and field_of(node, "body") else None


class Scope:
    def __init__(self, outer: "Scope | None" = None) -> None:
        self.outer = outer
        self.symbols: dict[str, Symbol] = {}
        self.namespaces: dict[str, Scope] = {}
        self.used: list[Scope] = []  # base classes, and `using namespace`
        self._bodies: dict[int, Scope] = {}

    def add(self, body: Node, unit: PreprocessedText) -> None:
        for node in body.named_children:
            if node.type in _DECLARATIONS:
                self._add_declaration(node, unit)
            elif node.type in _TRANSPARENT:
                self.add(node, unit)
            elif node.type == "namespace_definition":
                self._add_namespace(node, unit)
            elif node.type == "alias_declaration":
                self._name(text_of(field_of(node, "name")), Symbol("alias", node, node, self, unit))
            elif node.type == "using_declaration" and text_of(node.named_children[-1]) in self.namespaces:
                self.used.append(self.namespaces[text_of(node.named_children[-1])])
            else:
                self._add_type(node, unit)

    def inside(self, node: Node, unit: PreprocessedText) -> "Scope":
        """The scope of a class or an enum that is declared in this one."""
        if node.id not in self._bodies:
            scope = self._bodies[node.id] = Scope(self)
            if node.type == "enum_specifier":
                scope._add_enumerators(node, unit)
            elif body := field_of(node, "body"):
                scope.add(body, unit)
        return self._bodies[node.id]

    def outwards(self) -> Iterator["Scope"]:
        """Where a name is looked for, in order."""
        scope: Scope | None = self
        while scope:
            yield scope
            yield from scope.used
            scope = scope.outer

    def everything(self, prefix: str = "") -> Iterator[tuple[str, Symbol]]:
        """The symbols here and in the namespaces within, by their qualified names."""
        for name, symbol in self.symbols.items():
            yield prefix + name, symbol
        for name, scope in self.namespaces.items():
            yield from scope.everything(f"{prefix}{name}::")

    def scope_named(self, name: str) -> "Scope | None":
        return self.symbols[name].inner_scope if name in self.symbols else self.namespaces.get(name)

    def _name(self, name: str, symbol: Symbol) -> None:
        if name:
            self.symbols.setdefault(name, symbol)

    def _add_namespace(self, node: Node, unit: PreprocessedText) -> None:
        scope = self
        for name in filter(None, text_of(field_of(node, "name")).split("::")):
            scope = scope.namespaces.setdefault(name, Scope(scope))
        scope.add(field_of(node, "body") or node, unit)

    def _add_type(self, node: Node, unit: PreprocessedText) -> None:
        is_enum = node.type == "enum_specifier"
        if (is_enum or node.type in RECORDS) and field_of(node, "body"):
            symbol = Symbol("enum" if is_enum else "record", node, node, self, unit)
            self._name(text_of(field_of(node, "name")), symbol)
            if is_enum and node.children[1].type not in ("class", "struct"):
                self._add_enumerators(node, unit)

    def _add_enumerators(self, enum: Node, unit: PreprocessedText) -> None:
        for node in (field_of(enum, "body") or enum).named_children:
            if node.type == "enumerator":
                self._name(text_of(node.child(0)), Symbol("enumerator", node, enum, self, unit))

    def _add_declaration(self, node: Node, unit: PreprocessedText) -> None:
        if specifier := field_of(node, "type"):
            self._add_type(specifier, unit)
        is_static_constant = field_of(node, "default_value") and is_static(node)
        for declarator in node.children_by_field_name("declarator"):
            if node.type == "type_definition":
                self._name(declared_name(declarator), Symbol("typedef", declarator, node, self, unit))
            elif declarator.type == "init_declarator" or is_static_constant:
                self._name(declared_name(declarator), Symbol("constant", declarator, node, self, unit))


def declared_name(declarator: Node) -> str:
    while declarator.named_child_count:
        declarator = field_of(declarator, "declarator") or declarator.named_children[-1]
    return text_of(declarator)


def is_static(declaration: Node) -> bool:
    return any(
        child.type == "storage_class_specifier" and child.text == b"static" for child in declaration.children
    )
