"""Finds the secret spans of one connection's packets. A game extends it in its module `secrets`."""

import re
from collections.abc import Sequence
from typing import Any, ClassVar, Final

from mypy_extensions import mypyc_attr

from twdissect.common.bounded import put_latest
from twdissect.common.compiled import attributes, blank, reduced, restore
from twdissect.common.memo import memoized
from twdissect.fields.composites import Nested, innermost
from twdissect.fields.field import DisplayOptions, WireField
from twdissect.fields.foreign import ScapyFieldAdapter, fields_of
from twdissect.fields.layer import Layer
from twdissect.fields.node import Node
from twdissect.fields.strings import Text
from twdissect.model.records import NOTHING, Message, Packet, Part
from twdissect.model.settings import Settings
from twdissect.model.tree import part_nodes
from twdissect.redact.text import Spans, is_secret_name, merged, secret_spans

MOST_REMEMBERED: Final = 16  # of a connection's passwords, and of its masked texts
SHORTEST_REMEMBERED: Final = 6  # a shorter password would be found in ordinary words
# The fields in which a password may come again.
FREE_TEXT: Final = ("message", "line", "cmd", "reason", "description", "arguments")


@mypyc_attr(allow_interpreted_subclasses=True, serializable=True)
class SecretFinder:
    followed: ClassVar[tuple[str, ...]] = ()  # the messages that tell whether a later one holds a secret
    inspects_all: ClassVar[bool] = False  # so `inspect` is shown even the packets that hold only numbers

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.passwords: tuple[str, ...] = ()
        self.masked_texts: dict[str, str] = {}  # as notes quote them: by the text in full
        self.has_state = False  # so it is worth keeping for the connection's next packet

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(self)

    def copy(self) -> "SecretFinder":
        """One that goes on from here by itself. A game's finder copies whatever else it changes in place."""
        twin: SecretFinder = blank(type(self))
        restore(twin, attributes(self) | {"masked_texts": self.masked_texts.copy()})
        return twin

    def inspect(self, packet: Packet) -> Packet:
        """The packet to search. In a copy, `SecretBytes` may stand for what may be a secret, misread."""
        return packet

    def follow(self, message: Message) -> None:
        """Is shown each message named in `followed`, after its text was searched."""

    def strays(self, packet: Packet) -> Spans:
        """The secrets that damage has left outside their fields, as spans of the decoded bytes."""
        return []

    def in_text(self, message: Message, label: str, text: str) -> Spans:
        """A game has patterns of its own in the place of `secret_spans`."""
        return secret_spans(text) + self.repeated_passwords(label, text)

    def repeated_passwords(self, label: str, text: str) -> Spans:
        spans: Spans = []
        for password in self.passwords:
            if password in text and label in FREE_TEXT:
                spans += (each.span() for each in re.finditer(rf"(?<!\w){re.escape(password)}(?!\w)", text))
        return spans

    def may_hold_secret(self, message: Message) -> bool:
        """A look at the decoded fields, which spares nearly all text a walk over its bytes."""
        labels = text_labels(message.layer)
        return labels is None or any(
            self._has_secret_text(message, label, message.fields.get(label)) for label in labels
        )

    def _has_secret_text(self, message: Message, label: str, value: object) -> bool:
        if isinstance(value, str):
            return bool(self.in_text(message, label, value))
        if isinstance(value, dict):
            return any(self._has_secret_text(message, key, each) for key, each in value.items())
        return isinstance(value, list) and any(self._has_secret_text(message, label, each) for each in value)

    def in_part(self, message: Message, part: Part) -> Spans:
        labels = text_labels(part.layer)
        if labels == ():
            return []
        return merged(
            self._in_nodes(message, part_nodes(part, NOTHING, NOTHING), has_declared=labels is None)
        )

    def _in_nodes(self, message: Message, nodes: Sequence[Node], has_declared: bool) -> Spans:
        spans: Spans = []
        for node in nodes:
            field = node.field
            if node.children:
                spans += self._in_nodes(message, node.children, has_declared)
            elif field is None:
                if has_declared:  # a secret may be longer than its field
                    spans.append((node.start, node.end))
            elif field.is_secret:
                if node.value:  # an empty password hides nothing, and may be why a login failed
                    spans.append(self._declared(node))
            elif field.value_type is not int and node.value is not None and _is_text(field):
                spans += self._in_text_node(message, node, field)
                if has_declared and field.width and any(rest := node.data.partition(b"\0")[2]):
                    spans.append((node.end - len(rest), node.end))  # a fork's password may start earlier
        return spans

    def remember_text(self, text: str, masked: str) -> None:
        put_latest(self.masked_texts, text, masked, MOST_REMEMBERED)
        self.has_state = True

    def _declared(self, node: Node) -> tuple[int, int]:
        field = node.field
        if isinstance(field, Text):
            self._remember_password(
                field.decode(node.value, DisplayOptions(self.settings.encoding, errors="replace"))
            )
            if not field.width:  # without the NUL that ends it
                return node.start, node.start + len(node.value)
        return node.start, node.end

    def _in_text_node(self, message: Message, node: Node, field: WireField) -> Spans:
        data = node.value if isinstance(node.value, bytes) and node.value in node.data else node.data
        offset = node.start + node.data.find(data)
        codec = field.codec(DisplayOptions(self.settings.encoding)) if isinstance(field, Text) else "utf-8"
        text = data.rstrip(b"\0").decode(codec, "surrogateescape")
        spans = self.in_text(message, field.label, text)
        for start, end in spans:
            before, words = text[:start].split(), text[start:end].split()
            if before and words and is_secret_name(before[-1]):
                self._remember_password(words[-1].strip("'\""))

        def place(index: int) -> int:
            return offset + len(text[:index].encode(codec, "surrogateescape"))

        return [(place(start), place(end)) for start, end in spans]

    def _remember_password(self, password: str) -> None:
        if len(password) >= SHORTEST_REMEMBERED and password not in self.passwords:
            self.passwords, self.has_state = (*self.passwords[1 - MOST_REMEMBERED :], password), True


@memoized
def text_labels(layer: type[Layer] | None) -> tuple[str, ...] | None:
    """Those of the fields that have text. None if a field is declared secret."""
    fields = fields_of(layer or Layer)
    if any(field.holds_secret() for field in fields):
        return None
    return tuple(field.label for field in fields if _is_text(field))


def _is_text(field: WireField) -> bool:
    field = innermost(field)
    if isinstance(field, Nested):
        return any(map(_is_text, fields_of(field.layer)))
    return isinstance(field, ScapyFieldAdapter) or (isinstance(field, Text) and field.value_type is str)
