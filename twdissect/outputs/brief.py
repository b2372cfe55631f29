"""One line per packet: each message's name, the players that it names, and its layer's gist.

A game's `brief` module may have a phrase of its own for a message.
"""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any, Final, final

from librt.strings import BytesWriter

from twdissect.common.text import count_bytes, player_tag, printable, quoted
from twdissect.engine.game import GAME_OF_DIALECT, Phrase
from twdissect.fields.foreign import fields_of
from twdissect.fields.layer import Layer
from twdissect.fields.value_formats import is_player
from twdissect.model.records import Message, Note, Packet
from twdissect.outputs.digits import write_digits
from twdissect.outputs.folding import fold
from twdissect.outputs.hexdump import dumps
from twdissect.outputs.rendering import ByConnection, RenderOptions, route
from twdissect.outputs.theme import Pen

NARROWEST_WITH_HOSTS: Final = 110
FRAME_WIDTH: Final = 4
TIME_WIDTH: Final = 7


class Brief:
    def __init__(self, options: RenderOptions, fits_width: bool = False) -> None:
        """With `fits_width`, as on a terminal, a long line runs on under its messages."""
        self.options, self.pens, self.fits_width = options, options.pens, fits_width
        self.faint = options.pens["faint"]
        self.faint_on, self.faint_off = options.escapes("faint")
        self.to_server, self.to_client = options.escapes("to_server"), options.escapes("to_client")
        self.named_notes: dict[str, str] = {}  # by code
        self.phrases: dict[object, Phrase] = {}  # by layer
        self.routes = ByConnection(self._route)

    def summaries(self, packets: Sequence[Packet]) -> list[str]:
        """Each packet's messages and notes."""
        return [self._summary(packet) for packet in packets]

    def lines(self, packets: Sequence[Packet]) -> bytes:
        """In UTF-8."""
        out = BytesWriter()
        for packet in packets:
            if self.fits_width:
                opening = BytesWriter()
                self._write_opening(opening, packet)
                out.write(
                    fold(opening.getvalue().decode(), self._summary(packet), self.options.width).encode()
                )
            else:
                self._write_opening(out, packet)
                out.write(self._summary(packet).encode())
            if self.options.dumps_hex:
                for title, size, rows in dumps(packet, self.faint):
                    for row in [self.faint(f"{title}, {count_bytes(size)}"), *rows]:
                        out.write(f"\n      {row}".encode())
            out.write(b"\n")
        return out.getvalue()

    def _write_opening(self, out: BytesWriter, packet: Packet) -> None:
        """All before the messages."""
        out.write(self.faint_on)
        write_digits(out, packet.frame, FRAME_WIDTH)
        out.write(b" ")
        self.options.times.write(out, packet, TIME_WIDTH)
        out.write(self.faint_off)
        out.write(self.routes.get(packet))

    def _route(self, packet: Packet) -> bytes:
        has_hosts = not self.fits_width or self.options.width >= NARROWEST_WITH_HOSTS
        on, off = self.to_server if packet.direction == "to_server" else self.to_client
        way, dialect = route(packet, has_hosts).encode(), packet.dialect.encode()
        return b"  %b%b%b  %b%b%b  " % (on, way, off, self.faint_on, dialect, self.faint_off)

    def _summary(self, packet: Packet) -> str:
        said = [self.said(message, packet) for message in packet.messages]
        if len(said) > 2 and len(set(said)) < len(said):
            said = _with_counts(said)
        text = ", ".join(said) or self._without_messages(packet)
        return text + self._notes(packet.notes) if packet.notes else text

    def said(self, message: Message, packet: Packet) -> str:
        phrase = self.phrases.get(message.layer)
        if phrase is None:
            phrase = self.phrases[message.layer] = self._phrase_for(message, packet.dialect)
        text = phrase(message, packet.names)
        return f"{text} {self.pens['warning']('(uncertain)')}" if message.uncertain else text

    def _phrase_for(self, message: Message, dialect: str) -> Phrase:
        game, name = GAME_OF_DIALECT[dialect], message.name
        if name == "unknown":
            return _unknown
        if own := game.phrase(name):
            return own
        layer = message.layer
        if layer is None or not (layer.gist or _other_players(layer)):
            return _name
        return _FieldSummary(layer, self.pens["title"] if layer.gist else str).phrase

    def _without_messages(self, packet: Packet) -> str:
        flags = packet.header.get("flags")
        return self.faint(f"no messages (flags: {', '.join(flags)})" if flags else "no messages")

    def _notes(self, notes: list[Note]) -> str:
        """Each code once. Information is only named; a warning or an error says what is wrong."""
        if len(notes) == 1:
            return self._note(notes[0])
        first_by_code = {note.code: note for note in reversed(notes)}
        return "".join([self._note(note) for note in reversed(first_by_code.values())])

    def _note(self, note: Note) -> str:
        if note.severity != "info":
            return "  " + self.pens[note.severity](f"[{_finding(note)}]")
        text = self.named_notes.get(note.code)
        if text is None:
            text = self.named_notes[note.code] = "  " + self.pens["info"](f"[{note.code}]")
        return text


@final
class _FieldSummary:
    """The phrase of a message that has none of its own: the players that it names, and its layer's gist."""

    def __init__(self, layer: type[Layer], pen: Pen) -> None:
        fields = {field.label: field for field in fields_of(layer)}
        self.pen, self.other_players = pen, _other_players(layer)
        # Each field's label, whether it is a player's id, and whether it is text.
        self.fields: list[tuple[str, bool, bool]] = [
            (label, is_player(fields[label]), fields[label].value_type in (str, object))
            for label in layer.gist
            if label in fields
        ]

    def phrase(self, message: Message, names: Mapping[int, str]) -> str:
        words: list[str] = [self.pen(message.name)]
        for label in self.other_players:
            if isinstance(number := message.value(label), int) and number in names:
                words.append(player_tag(number, names))
        for label, is_player_id, is_text in self.fields:
            value = message.value(label)
            if is_player_id and isinstance(value, int):
                if value >= 0:
                    words.append(player_tag(value, names))
            elif isinstance(value, str):
                words.append(quoted(value) if is_text else printable(value))
            elif value is not None:
                words.append(_plain(value) if label == message.name else f"{label}={_plain(value)}")
        return " ".join(words)


def _with_counts(said: list[str]) -> list[str]:
    runs = [(text, len(list(run))) for text, run in groupby(said)]
    return [f"{text} ×{count}" if count > 1 else text for text, count in runs]


def _name(message: Message, names: Mapping[int, str]) -> str:
    return message.name


def _unknown(message: Message, names: Mapping[int, str]) -> str:
    return "unknown" if message.id is None else f"unknown {printable(str(message.id))}"


def _other_players(layer: type[Layer]) -> list[str]:
    """The fields that hold a player's id, unless the gist has a player or a name already."""
    players = [field.label for field in fields_of(layer) if is_player(field)]
    return [] if {*players, "name"} & {*layer.gist} else players


def _finding(note: Note) -> str:
    return f"{note.severity} {note.code}: {printable(note.finding)}"


def _plain(value: Any) -> str:
    if isinstance(value, (dict, list)):
        return "/".join(map(_plain, value.values() if isinstance(value, dict) else value))
    return printable(str(value))
