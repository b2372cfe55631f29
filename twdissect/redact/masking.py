"""Applies secret spans to a packet. The result is a copy, as a connection's trackers may hold the original.

Its fields and notes have `***`. Its bytes stay as they are, with the spans beside them for each output.
"""

import re
from collections.abc import Sequence
from typing import Any

from twdissect.common.compiled import replace
from twdissect.common.text import quoted
from twdissect.fields.composites import Array, Nested
from twdissect.fields.field import MASK, DisplayOptions
from twdissect.fields.layer import Unexplained
from twdissect.fields.node import Node
from twdissect.model.notes import MALFORMED
from twdissect.model.records import Message, Note, Packet, Part, SecretPart, Span, secret_spans
from twdissect.model.tree import SecretNode, decoded_parts, part_nodes
from twdissect.redact.finder import SecretFinder
from twdissect.redact.secret_bytes import SecretBytes
from twdissect.redact.text import Spans, merged

_ABOUT_FRAMING = ("malformed", "truncated", "unknown-message", "ignored-by-peer", "duplicate")
_QUOTED_BYTES = re.compile(r" \([0-9a-f]{2}(?: [0-9a-f]{2})*\)")
_RUN = re.compile(r"(\d+)\.\.(\d+)\]")
_HOW_TO_SEE = ". Bytes that may hold a password are masked; --show-secrets shows them"


class PacketMasker:
    def __init__(self, packet: Packet, finder: SecretFinder, strays: Spans) -> None:
        self.packet, self.finder, self.strays = packet, finder, merged(strays)
        self.position = 0  # in the decoded bytes
        self.notes = packet.notes
        self.has_masked_strays = False

    def masked(self) -> Packet:
        packet = self.packet
        head = tuple([self._outer_part(part) for part in packet.head])
        messages: list[Message] = []
        for message in packet.messages:
            self._add_message(message, messages)
        extra = self._outer_part(Part(Unexplained, packet.extra))
        tail = tuple([self._outer_part(part) for part in packet.tail])
        header = dict(packet.header)
        for part in head + tail:
            if secret_spans(part):
                self._mask_fields(part_nodes(part, {}, {}), header)
        if secret_spans(extra):
            extra, tail = Part(Unexplained, b""), (extra, *tail)
        masked = replace(packet, header=header, head=head, messages=messages, extra=extra.data, tail=tail)
        masked.secrets = _dump_spans(masked)
        masked.notes = self._reworded_notes()
        return masked

    def _next_strays(self, size: int) -> Spans:
        """Those in the next `size` bytes, counted from there."""
        start, self.position = self.position, self.position + size
        return _within(self.strays, start, self.position)

    def _outer_part(self, part: Part) -> Part:
        spans = self._next_strays(len(part.data))
        self.has_masked_strays |= bool(spans)
        return _with_spans(part, spans)

    def _add_message(self, message: Message, messages: list[Message]) -> None:
        parts, is_misread = [], False
        strays = [self._next_strays(len(part.data)) for part in message.parts]
        if strays and strays[0]:
            self._add_unread(message, messages)
            return
        may_hold_secret = self.finder.may_hold_secret(message)
        for part, stray in zip(message.parts, strays, strict=True):
            own = _with_spans(part, self.finder.in_part(message, part) if may_hold_secret else [])
            exposed = [node for node in part_nodes(own, {}, {}) if _is_exposed(node, stray)] if stray else []
            self.has_masked_strays |= bool(exposed)
            is_misread |= any(node.field for node in exposed)
            spans = [(0, len(part.data))] if is_misread else [*secret_spans(own)]
            parts.append(_with_spans(part, spans + [(node.start, node.end) for node in exposed]))
        if message.name in self.finder.followed:
            self.finder.follow(message)
        if not any(secret_spans(part) for part in parts):
            messages.append(message)
            return
        masked = replace(message, first_parts=tuple(parts), body=None, fields=dict(message.fields))
        if is_misread:  # so its fields are not what they seem
            masked.fields, masked.ignored = {"data": MASK}, True
            masked.snapshot = masked.broken_snapshot = None
            self.notes = [
                each for each in self.notes if each.message is not message or each.code in _ABOUT_FRAMING
            ]
        else:
            for part in parts:
                if secret_spans(part):
                    self._mask_fields(part_nodes(part, {}, {}), masked.fields)
        self.notes = moved_notes(self.notes, message, masked)
        messages.append(masked)

    def _add_unread(self, message: Message, messages: list[Message]) -> None:
        """Even its id and its size may be part of a secret. A run of such chunks becomes one message."""
        self.notes = [each for each in self.notes if each.message is not message]
        data = b"".join([part.data for part in message.parts])
        if messages and messages[-1].layer is SecretBytes:
            unread = messages[-1]
            data = unread.parts[-1].data + data
        else:
            messages.append(unread := unread_message(message))
            finding = "these bytes may be part of a password, and are masked"
            self.notes.append(MALFORMED.note(finding, "--show-secrets shows them", unread, "data"))
        no_header = Part(Unexplained, b"")  # a chunk's first part is its header
        unread.size, unread.parts = len(data), (no_header, SecretPart(SecretBytes, data, ((0, len(data)),)))

    def _mask_fields(self, nodes: Sequence[Node], fields: dict[str, Any]) -> None:
        counts: dict[str, int] = {}  # of each array's elements so far
        for node in nodes:
            label, index, place = node.label, "", 0
            if "[" in label:
                label, _, index = label.partition("[")
                place = counts.get(label, 0)
                counts[label] = place + _elements(node, index)
            if not _holds_secret(node):
                continue
            fields.pop(f"{label}_hex", None)
            shown = fields.get(label)
            if index and "[" not in index and isinstance(shown, list) and place < len(shown):
                fields[label] = [*shown[:place], self._masked_value(node, shown[place]), *shown[place + 1 :]]
            elif shown is not None:
                fields[label] = MASK if index else self._masked_value(node, shown)
            elif node.field and node.field.holds_secret():  # cut short, so its bytes were shown as extra
                fields[label] = MASK
                fields.pop("extra", None)

    def _masked_value(self, node: Node, shown: Any) -> Any:
        if isinstance(node.field, Nested) and node.children and isinstance(shown, dict):
            self._mask_fields(node.children, inner := dict(shown))
            return inner
        if not (isinstance(node, SecretNode) and node.field and node.masked is not None):
            return MASK
        masked = node.field.present(
            node.masked, DisplayOptions(self.finder.settings.encoding, errors="replace")
        )
        if isinstance(shown, str) and isinstance(masked, str):
            self.finder.remember_text(quoted(shown), quoted(masked))
        return masked

    def _reworded_notes(self) -> list[Note]:
        notes = [
            replace(each, text=self._reworded(each.text), finding=self._reworded(each.finding))
            for each in self.notes
        ]
        if self.has_masked_strays and notes:
            notes[0].text += _HOW_TO_SEE
        return notes

    def _reworded(self, text: str) -> str:
        for whole, masked in self.finder.masked_texts.items():
            text = text.replace(whole, masked)
        return _QUOTED_BYTES.sub("", text) if self.strays else text


def unread_message(misread: Message) -> Message:
    """To stand in the place of a misread message, once it has been given its size and its parts."""
    unread = Message(misread.kind, None, SecretBytes.wire_name, 0, {"data": MASK}, layer=SecretBytes)
    unread.ignored, unread.order, unread.cipher = True, misread.order, misread.cipher
    return unread


def moved_notes(notes: list[Note], old: Message, new: Message) -> list[Note]:
    return [replace(each, message=new) if each.message is old else each for each in notes]


def _with_spans(part: Part, spans: Spans) -> Part:
    return SecretPart(part.layer, part.data, tuple(merged(spans))) if spans and part.data else part


def _within(spans: Spans, start: int, end: int) -> Spans:
    return [(max(a, start) - start, min(b, end) - start) for a, b in spans if a < end and start < b]


def _holds_secret(node: Node) -> bool:
    return isinstance(node, SecretNode) or any(_holds_secret(child) for child in node.children)


def _is_exposed(node: Node, strays: Spans) -> bool:
    return not isinstance(node, SecretNode) and bool(_within(strays, node.start, node.end))


def _elements(node: Node, index: str) -> int:
    """A run of zeros has one node, such as `slots[2..7]`."""
    run = _RUN.fullmatch(index) if ".." in index and isinstance(node.field, Array) else None
    return int(run[2]) - int(run[1]) + 1 if run else 1


def _dump_spans(packet: Packet) -> tuple[Span, ...]:
    """What a hex dump must hide. Where the parts cannot be found in a buffer, that is all of it."""
    parts, spans, end = decoded_parts(packet), [], 0
    for part in parts:
        spans += [(end + start, end + stop) for start, stop in secret_spans(part)]
        end += len(part.data)
    if not (spans or packet.ends_in_secret):
        return ()
    decoded, wire, plain = b"".join([part.data for part in parts]), packet.wire, packet.plain
    if plain:
        start = decoded.find(plain)
        inner = _within(spans, start, start + len(plain)) if start >= 0 else [(0, len(plain))]
        return (Span("wire", 0, len(wire)), *(Span("plain", *span) for span in inner))
    if not wire.startswith(decoded):
        return (Span("wire", 0, len(wire)),)
    if packet.ends_in_secret and len(decoded) < len(wire):
        spans.append((len(decoded), len(wire)))
    return tuple(Span("wire", *span) for span in spans)
