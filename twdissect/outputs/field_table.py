"""`-T fields`: a line for each packet and a column for each `-e`, laid out as tshark's `-E` says."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Final

from cachetools import FIFOCache

from twdissect.capture.records import CaptureCounters, CapturedFrame
from twdissect.common.text import printable
from twdissect.filter import Field, FilterError, find_field
from twdissect.filter.lookups import CONTENT
from twdissect.filter.value_types import GROUP
from twdissect.model.records import Packet
from twdissect.model.settings import Settings
from twdissect.outputs.export.csv_cells import FORMULA
from twdissect.outputs.time_column import TimeColumn

MOST_EXACT_TIMES: Final = 65_536  # of frames that are read and not yet printed

_EXACT_TIMES: Final = ("frame.time", "frame.time_epoch")
_TIMES: Final = (*_EXACT_TIMES, "time", "time_relative", "time_delta")
_PAYLOADS: Final = ("data", "data.data", "udp.payload", "tcp.payload")
_CHOICES: Final = {
    "header": {"y": "y", "n": ""},
    "bom": {"y": "\ufeff", "n": ""},
    "quote": {"d": '"', "s": "'", "n": ""},
    "occurrence": {"f": "f", "l": "l", "a": ""},
}
_CHARACTERS: Final = {"separator": {"/t": "\t", "/s": " "}, "aggregator": {"/s": " "}}
_NEGATIVE_NUMBER: Final = re.compile(r"-\d+")


def _layout(options: Sequence[str]) -> dict[str, str]:
    layout = dict.fromkeys(_CHOICES, "") | {"separator": "\t", "aggregator": ","}
    for option in options:
        key, _, value = option.partition("=")
        if key in _CHARACTERS and value and value.isascii():  # tshark reads any other / as a backslash
            layout[key] = _CHARACTERS[key].get(value[:2]) or value[0].replace("/", "\\")
        elif key in _CHOICES and value[:1] in _CHOICES[key]:
            layout[key] = _CHOICES[key][value[0]]
        else:
            known = [f"{name}={'|'.join(values)}" for name, values in _CHOICES.items()]
            raise ValueError(f"-E takes separator=CHAR, aggregator=CHAR, {', '.join(known)}; not {option!r}")
    return layout


def _field(name: str, settings: Settings) -> Field:
    if name in _PAYLOADS:
        raise ValueError(f"-e: {name} exists only in Wireshark; `--json -x` has the payload as `wire`")
    if name in ("ip", "ipv6", "udp", "tcp"):
        raise ValueError(f"-e: {name} has no value of its own; name a field, such as ip.src or udp.port")
    try:
        return find_field(name or " ", settings.registry)
    except FilterError as error:
        raise ValueError(f"-e: {error.reason}") from None


class FieldTable:
    def __init__(self, names: Sequence[str], options: Sequence[str], settings: Settings) -> None:
        """Raises `ValueError` for a wrong name or option."""
        layout = _layout(options)
        self.separator, self.aggregator = layout["separator"], layout["aggregator"]
        self.quote, self.occurrence = layout["quote"], layout["occurrence"]
        self._is_csv = self.separator not in "\t "
        self._header = layout["bom"] + (self.separator.join(names) + "\n" if layout["header"] else "")
        self.times = TimeColumn("d" if "time_delta" in names else "r", 0.0)
        self._columns = [(name, name in _TIMES, _field(name, settings)) for name in names]
        self.needs_content = any(field.depth == CONTENT for _, _, field in self._columns)
        self._nanoseconds: FIFOCache[int, int] = FIFOCache(MOST_EXACT_TIMES)  # by frame

    def watch(self, counters: CaptureCounters) -> None:
        """A packet's time is a float, which holds no nanoseconds, so those are taken from its frame."""
        earlier = counters.on_frame

        def on_frame(frame: CapturedFrame) -> None:
            if earlier is not None:
                earlier(frame)
            if frame.datagram is not None and frame.nanoseconds is not None and frame.nanoseconds % 1000:
                self._nanoseconds[frame.number] = frame.nanoseconds

        if any(name in _EXACT_TIMES for name, _, _ in self._columns):
            counters.on_frame = on_frame

    def lines(self, packets: Sequence[Packet]) -> bytes:
        lines, self._header = [self._header], ""
        for packet in packets:
            cells = [
                self._quoted(self._time(name, packet)) if is_time else self._cell(name, field, packet)
                for name, is_time, field in self._columns
            ]
            lines.append(self.separator.join(cells) + "\n")
        return "".join(lines).encode()

    def _cell(self, name: str, field: Field, packet: Packet) -> str:
        texts: list[str] = []
        for found in field.values(packet):
            if found.types[0] is GROUP:  # as tshark prints a protocol
                texts.append(name)
            elif isinstance(found.value, list):  # flags
                texts += [_text(each) for each in found.value]
            else:
                texts.append(_text(found.value))
            if texts and self.occurrence == "f":
                return self._quoted(texts[0])
        if not texts:
            return ""
        return self._quoted(
            texts[-1] if self.occurrence == "l" or len(texts) == 1 else self.aggregator.join(texts)
        )

    def _quoted(self, cell: str) -> str:
        """Text never spills into the next column of a CSV file, even where no quotes were asked for."""
        quote = self.quote
        if not quote and self._is_csv and (self.separator in cell or '"' in cell):
            quote = '"'
        return quote + cell.replace(quote, quote + quote) + quote if quote and cell else cell

    def _time(self, name: str, packet: Packet) -> str:
        time = packet.time
        if time is None:
            return ""
        if name == "time_delta":
            return self.times.text(packet)
        if name not in _EXACT_TIMES:
            return f"{time if name == 'time' else time - self.times.start:.6f}"
        if packet.src is None:  # a demo has no clock
            return ""
        whole = int(time // 1)
        nanoseconds = (
            self._nanoseconds.get(packet.frame) or whole * 10**9 + round((time - whole) * 1e6) * 1000
        )
        seconds, fraction = divmod(nanoseconds, 10**9)
        if name == "frame.time_epoch":
            return f"{seconds}.{fraction:09}"
        try:
            moment = datetime.fromtimestamp(seconds, UTC).astimezone()
        except (OverflowError, ValueError, OSError):  # a capture's time may be any number
            return "Not representable"
        return moment.strftime(f"%b {moment.day:2}, %Y %H:%M:%S.{fraction:09} %Z")


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "1" if value else "0"
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float):
        return f"{value:.15g}"
    if not isinstance(value, str):
        return str(value)
    text = printable(value)
    if text[:1].isalnum() or not FORMULA.match(text.lstrip('"')) or _NEGATIVE_NUMBER.fullmatch(text):
        return text
    return f"'{text}"
