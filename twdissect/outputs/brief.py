"""One line per packet: each message's name, the players that it names, and its layer's gist.

A game's `brief` module may have a phrase of its own for a message.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import groupby
from typing import Any

from twdissect.common.text import count_bytes, player_tag, printable, quoted
from twdissect.engine.game import GAME_OF_DIALECT, Phrase
from twdissect.fields.foreign import fields_of
from twdissect.fields.layer import Layer
from twdissect.fields.meanings import is_player
from twdissect.model.records import Message, Note, Packet
from twdissect.outputs.brief_lines import LineTemplate, fill_lines, line_opening
from twdissect.outputs.folding import fold
from twdissect.outputs.hexdump import dumps
from twdissect.outputs.look import ByConnection, Look, route

NARROWEST_WITH_HOSTS = 110


class Brief:
    def __init__(self, look: Look, fits_width: bool = False) -> None:
        """With `fits_width`, as on a terminal, a long line runs on under its messages."""
        self.look, self.pens, self.fits_width = look, look.pens, fits_width
        self.faint = look.pens["faint"]
        self.phrases: dict[type[Layer] | None, Phrase | None] = {}  # None where the name says it all
        self.templates = ByConnection(self._template)

    def summaries(self, packets: Sequence[Packet]) -> list[str]:
        """Each packet's messages and notes."""
        texts, phrases = [], self.phrases
        for packet in packets:
            said = []
            for message in packet.messages:
                try:
                    phrase = phrases[message.layer]
                except KeyError:
                    phrase = phrases[message.layer] = self._phrase_for(message, packet.dialect)
                said.append(message.name if phrase is None else phrase(message, packet.names))
                if message.uncertain:
                    said[-1] += f" {self.pens['warning']('(uncertain)')}"
            if len(said) > 2 and len(set(said)) < len(said):
                said = _with_counts(said)
            text = ", ".join(said) or self._without_messages(packet)
            texts.append(text + self._notes(packet.notes) if packet.notes else text)
        return texts

    def lines(self, packets: Sequence[Packet]) -> bytes:
        """In UTF-8."""
        templates, summaries, times = self.templates.of(packets), self.summaries(packets), self.look.times
        frames = [packet.frame for packet in packets]
        is_plain = not (self.fits_width or self.look.dumps_hex)
        if is_plain and (seconds := times.seconds(packets)):
            return fill_lines(templates, frames, seconds, summaries)
        openings = map(bytes.decode, map(line_opening, templates, frames, times.texts(packets)))
        return "".join(map(self._folded_with_dumps, packets, openings, summaries)).encode()

    def render(self, packet: Packet) -> str:
        return self.lines([packet]).decode()

    def _folded_with_dumps(self, packet: Packet, opening: str, text: str) -> str:
        lines = [fold(opening, text, self.look.width) if self.fits_width else opening + text]
        for title, size, rows in dumps(packet, self.look) if self.look.dumps_hex else ():
            lines += (f"      {row}" for row in [self.faint(f"{title}, {count_bytes(size)}"), *rows])
        return "\n".join(lines) + "\n"

    def _template(self, packet: Packet) -> LineTemplate:
        has_hosts = not self.fits_width or self.look.width >= NARROWEST_WITH_HOSTS
        way = self.pens[packet.direction](route(packet, has_hosts))
        faint_on, faint_off = self.faint("|").split("|")
        return LineTemplate(faint_on.encode(), f"{faint_off}  {way}  {self.faint(packet.dialect)}  ".encode())

    def _phrase_for(self, message: Message, dialect: str) -> Phrase | None:
        game, name = GAME_OF_DIALECT[dialect], message.name
        if name == "unknown":
            return _unknown
        if own := game.phrase(name):
            return own
        layer = message.layer
        return self._gist if layer and (layer.gist or _other_players(layer)) else None

    def _gist(self, message: Message, names: Mapping[int, str]) -> str:
        layer = message.layer or Layer
        words = [self.pens["title"](message.name) if layer.gist else message.name]
        for label in _other_players(layer):
            if isinstance(number := message.fields.get(label), int) and number in names:
                words.append(player_tag(number, names))
        for label, is_player_id, is_text in _gist_fields(layer):
            value: Any = message.fields.get(label)
            if is_player_id and isinstance(value, int):
                if value >= 0:
                    words.append(player_tag(value, names))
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


def _with_counts(said: list[str]) -> list[str]:
    runs = [(text, len(list(run))) for text, run in groupby(said)]
    return [f"{text} ×{count}" if count > 1 else text for text, count in runs]


def _unknown(message: Message, names: Mapping[int, str]) -> str:
    return "unknown" if message.id is None else f"unknown {printable(str(message.id))}"


@cache
def _other_players(layer: type[Layer]) -> list[str]:
    """The fields that hold a player's id, unless the gist has a player or a name already."""
    players = [field.label for field in fields_of(layer) if is_player(field)]
    return [] if {*players, "name"} & {*layer.gist} else players


def _finding(note: Note) -> str:
    return f"{note.severity} {note.code}: {printable(note.finding)}"


def _plain(value: Any) -> str:
    if isinstance(value, dict | list):
        return "/".join(map(_plain, value.values() if isinstance(value, dict) else value))
    return printable(str(value))


@cache
def _gist_fields(layer: type[Layer]) -> list[tuple[str, bool, bool]]:
    """Each gist field's label, whether it is a player's id, and whether it is text."""
    fields = {field.label: field for field in fields_of(layer)}
    return [
        (label, is_player(fields[label]), fields[label].value_type in (str, object))
        for label in layer.gist
        if label in fields
    ]
