"""One line per packet: each message's name, with the fields that its layer calls its gist."""

from collections.abc import Mapping
from functools import cache
from itertools import groupby
from typing import Any

from twdissect.model import Message, Note, Packet
from twdissect.text import count_bytes, printable, quoted
from twdissect.views.folding import fold
from twdissect.views.hexdump import dumps
from twdissect.views.look import ByConnection, Look, route
from twdissect.wire.foreign import fields_of
from twdissect.wire.layer import Layer
from twdissect.wire.meanings import is_player

NARROWEST_WITH_HOSTS = 110


class Brief:
    def __init__(self, look: Look, fits_width: bool = False) -> None:
        """With `fits_width`, as on a terminal, a long line runs on under its messages."""
        self.look, self.pens, self.fits_width = look, look.pens, fits_width
        self.faint = look.pens["faint"]
        self.without_gist: set[type[Layer] | None] = set()
        self.templates = ByConnection(self._templates)

    def summary(self, packet: Packet) -> str:
        """The messages and the notes."""
        said = []
        for message in packet.messages:
            is_just_a_name = message.layer in self.without_gist
            text = message.name if is_just_a_name else self._message(message, packet.names)
            said.append(f"{text} {self.pens['warning']('(uncertain)')}" if message.uncertain else text)
        if len(said) > 2:
            runs = ((text, len(list(run))) for text, run in groupby(said))
            said = [f"{text} ×{count}" if count > 1 else text for text, count in runs]
        text = ", ".join(said) or self._without_messages(packet)
        return text + self._notes(packet.notes) if packet.notes else text

    def render(self, packet: Packet) -> str:
        text = self.summary(packet)
        timed, timeless = self.templates.of(packet)
        if packet.time is None:
            line = timeless % (packet.frame, text)
        else:
            line = timed % (packet.frame, packet.time - self.look.start, text)
        if self.fits_width:
            line = fold(line.removesuffix(f"{text}\n"), text, self.look.width) + "\n"
        if self.look.dumps_hex:
            for title, size, rows in dumps(packet, self.look):
                line += "".join(
                    f"      {row}\n" for row in [self.faint(f"{title}, {count_bytes(size)}"), *rows]
                )
        return line

    def _templates(self, packet: Packet) -> tuple[str, str]:
        """The line for a packet with a time, and for one without."""
        has_hosts = not self.fits_width or self.look.width >= NARROWEST_WITH_HOSTS
        rest = (
            f"  {self.pens[packet.direction](route(packet, has_hosts))}  {self.faint(packet.dialect)}  %s\n"
        )
        return self.faint("%4d %7.3f") + rest, self.faint("%4d        ") + rest

    def _message(self, message: Message, names: Mapping[int, str]) -> str:
        layer = message.layer
        if message.name == "unknown":
            return "unknown" if message.id is None else f"unknown {printable(str(message.id))}"
        if not (layer and layer.gist):
            self.without_gist.add(layer)
            return message.name
        words = [self.pens["title"](message.name)]
        for label, is_player_id, is_text in _gist(layer):
            value: Any = message.fields.get(label)
            if is_player_id and isinstance(value, int):
                if value >= 0:
                    words.append(f"<{printable(names.get(value) or str(value))}>")
            elif isinstance(value, str):
                words.append(quoted(value) if is_text else printable(value))
            elif value is not None:
                words.append(_plain(value) if label == message.name else f"{label}={_plain(value)}")
        return " ".join(words)

    def _without_messages(self, packet: Packet) -> str:
        flags = packet.header.get("flags")
        return self.faint(f"no messages (flags: {', '.join(flags)})" if flags else "no messages")

    def _notes(self, notes: list[Note]) -> str:
        """Each code once. Information is only named; a warning or an error says what is wrong."""
        first_by_code = {note.code: note for note in reversed(notes)}
        return "".join(
            "  " + self.pens[note.severity](f"[{code}]" if note.severity == "info" else f"[{_finding(note)}]")
            for code, note in reversed(first_by_code.items())
        )


def _finding(note: Note) -> str:
    return f"{note.severity} {note.code}: {printable(note.finding)}"


def _plain(value: Any) -> str:
    if isinstance(value, dict | list):
        return "/".join(map(_plain, value.values() if isinstance(value, dict) else value))
    return printable(str(value))


@cache
def _gist(layer: type[Layer]) -> list[tuple[str, bool, bool]]:
    """Each gist field's label, whether it is a player's id, and whether it is text."""
    fields = {field.label: field for field in fields_of(layer)}
    return [
        (label, is_player(fields[label]), fields[label].value_type in (str, object))
        for label in layer.gist
        if label in fields
    ]
