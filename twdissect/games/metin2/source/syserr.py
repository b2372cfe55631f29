"""Leads from the line that a server or a client writes to its `syserr` to the struct that has to be fixed."""

import re
from collections.abc import Iterator
from contextlib import suppress

from rich.console import Group, RenderableType
from rich.text import Text

from twdissect.common.text import count_bytes
from twdissect.cpp.layouts import Record
from twdissect.cpp.problems import UNREADABLE
from twdissect.engine.fork_source import ForkSource, Report
from twdissect.fields.registry import Registry
from twdissect.games.metin2 import BETWEEN_CORES, DATABASE, GAME, WIDE
from twdissect.games.metin2.layers.wide import tables  # noqa: F401  (registers the layers)
from twdissect.games.metin2.source import classic, report
from twdissect.games.metin2.source.comparison import SETTING, Disagreement, PairComparison
from twdissect.games.metin2.source.loading import Metin2Source
from twdissect.games.metin2.source.packets import ForkPacket
from twdissect.games.metin2.source.side import SERVER
from twdissect.games.metin2.source.tables import plain_name

MOST_IN_FULL = 3  # disagreements that the line does not point to; of more, each gets one line

_LOST = (
    "The {receiver} met an opcode that its table lacks. Usually the sides disagree on the size of the "
    "packet before, so that this byte was no opcode at all."
)
_UNKNOWN = "The {receiver} met an opcode that its table lacks. The sender has a new or renumbered packet."
_UNHANDLED = (
    "The {receiver} did not handle this opcode in its present phase. Either it has no case for the packet, "
    "or the sides disagree on the size of the packet before."
)
_SEQUENCE = (
    "The server expected the sequence byte {expected} after this packet, and found {found}. "
    "The sides disagree on the packet's size, on its SendSequence, or on the series."
)
_LENGTH = "The packet's length is not one that the {receiver} takes for this opcode."
_TOO_SHORT = "The client gave the packet a length of {length}, which is less than the server's struct has."
_UNFINISHED = "The server could not finish this packet. Its length is wrong, or its end had not arrived yet."
_BOOT = (
    "The game core and the database core were built with different sizes of {struct}. Build both from the "
    "same common/ folder and with the same flags, after deleting their old object files."
)


# A pattern, the kind of packet, and what the line means. N is the opcode, L the last one before it, and E the
# one before that.
_WORDINGS = (
    (r"InputDB: UNKNOWN HEADER: N(, LAST HEADER: L)?", "DG", _UNKNOWN),
    (r"unknown header \(header: N handle", "GD", _UNKNOWN),
    (r"(?-i:UNKNOWN HEADER): N(.{0,40}?LAST( HEADER)?: L)?", "CG", _LOST),
    (r"unknown packet header:? N(.{0,40}?last:? (E,? )?L)?", "GC", _LOST),
    (r"SEQUENCE .{0,40}?mismatch (?P<expected>\w+) != (?P<found>\w+),? header:? N", "CG", _SEQUENCE),
    (r"does not handle this header \(header: N, last: L", "GC", _UNHANDLED),  # its last is N itself
    (r"(?-i:Phase) \w+ does not handle header N", "GC", _UNHANDLED),
    (r"\sN, state (Game|Loading|Select|Login|HandShake|OffLine)", "GC", _UNHANDLED),  # after Korean
    (r"phase does not handle (this )?(packet|header)(! header)? N", "CG", _UNHANDLED),
    (r"CInputP2P::Analyze: unknown header N", "GG", _UNHANDLED),
    (r"Analyze: unknown header N", "CG", _UNHANDLED),
    (r"DispatchPacket: Invalid packet length: header N", "GC", _LENGTH),
    (r"invalid packet length: header N", "CG", _LENGTH),
    (r"invalid packet length \(len -\d+ size (?P<length>\d+)", "CG", _TOO_SHORT),
    (r"failed to analyze header ?\(N\)", "CG", _UNFINISHED),
)
_ROWS = {"N": "in the line", "L": "before it", "E": "before that"}
_DIALECTS = {"DG": DATABASE, "GD": DATABASE, "GG": BETWEEN_CORES}
_RECEIVERS = {"GC": "client", "GD": "database core", "DG": "game core"}
# The packets of `_TOO_SHORT`, by their handler. Its line has no opcode, but starts with the handler's name.
_HANDLERS = {"Chat": "chat", "Whisper": "whisper", "SyncPosition": "sync_position"}


def explanation(line: str, registry: Registry, source: ForkSource | None) -> Report:
    """Empty if the line is none of those known."""
    line, source = " ".join(line.split()), source if isinstance(source, Metin2Source) else None
    for table, struct in classic.BOOT_TABLES.items():
        if f"{table} size error" in line.lower():
            return [*_boot_table(struct, source)]
    for wording, kind, meaning in _WORDINGS:
        pattern = re.sub(r"(?<![A-Z])([NLE])\b", r"(?P<\1>0x[0-9a-f]{1,4}\\b|\\d{1,5}\\b)", wording)
        if found := re.search(pattern, line, re.IGNORECASE):
            return [*_packets(found, kind, meaning, registry, source)]
    return []


def _boot_table(name: str, source: Metin2Source | None) -> Iterator[RenderableType]:
    yield _paragraph(_BOOT.format(struct=name))
    if source and (server := source.fork.tables.get(SERVER)):
        server.side.look_for(name)
        with suppress(*UNREADABLE):
            if struct := server.struct(name):
                yield _struct_line(SERVER, struct)


def _packets(
    found: re.Match[str], kind: str, meaning: str, registry: Registry, source: Metin2Source | None
) -> Iterator[RenderableType]:
    groups = found.groupdict()
    written = {row: groups[row].lower() for row in _ROWS if groups.get(row)}
    numbers = {row: int(text, 16 if "x" in text else 10) for row, text in written.items()}
    is_wide = "x" in written.get("N", "") or numbers.get("N", 0) > 0xFF
    is_wide = source.fork.framing.has_lengths if source else is_wide
    layers = registry.table(_DIALECTS.get(kind, WIDE if is_wide else GAME), kind)
    rows = [(_ROWS[row], opcode) for row, opcode in numbers.items() if opcode or row == "N"]  # 0 is none
    if not rows:
        names = [name for handler, name in _HANDLERS.items() if re.search(rf"\b{handler}[:(]", found.string)]
        opcodes = {layer.wire_name: key for key, layer in layers.items() if isinstance(key, int)}
        rows = [
            (_ROWS["N"] if names else "perhaps", opcodes[name])
            for name in names or _HANDLERS.values()
            if name in opcodes
        ]

    meaning = _UNKNOWN if is_wide and meaning is _LOST else meaning  # each has its length
    yield _paragraph(meaning.format(receiver=_RECEIVERS.get(kind, SERVER), **groups))
    yield Text()
    packets = {each.opcode: each for each in source.fork.packets if each.kind == kind} if source else {}
    for title, opcode in rows:
        if packet := packets.get(opcode):
            name = f"{packet.name} ({packet.source.constant})" if packet.layer else packet.name
        else:
            name = layers[opcode].wire_name if opcode in layers else "is no packet that twdissect knows"
        number = f"{opcode:#06x}" if is_wide else opcode
        yield Text.assemble((f"{title:<13}", "faint"), (f"{kind} {number} ", "title"), name)
    yield Text()

    suspects = [
        packets[opcode] for title, opcode in reversed(rows) if opcode in packets and title != _ROWS["E"]
    ]
    if kind in _DIALECTS:
        yield _paragraph("Both ends are the server's own programs: build them from the same source.")
    elif source and source.compared:
        yield from _causes(source.compared, suspects, packets.get(numbers.get("E", 0)), kind)
    else:
        yield _paragraph(
            "Give both sides' source, as in --headers server/ --headers client/, to see what to fix."
        )
        yield from _structs(suspects)


def _causes(
    compared: PairComparison, suspects: list[ForkPacket], earlier: ForkPacket | None, kind: str
) -> Iterator[RenderableType]:
    """A setting breaks every packet. Else the packet before is the first suspect, with its sub-packets."""
    causes = [each for each in compared.found if each.noun == SETTING]
    causes += (each for packet in suspects for each in compared.found if _concerns(each, packet))
    causes = causes or [each for each in compared.found if earlier and each.packet is earlier]
    if causes:
        yield Text("To fix", "error")
    else:
        yield _paragraph(
            "The source shows no disagreement on these packets. Is each side built from this source? "
            "`twdissect stats` on a capture or a traffic log shows what was really sent."
        )
        yield from _structs(suspects)
        if causes := [each for each in compared.found if each.packet and each.packet.kind == kind]:
            yield Text("\nAn earlier packet may be the cause. The sides disagree on these:")
        if len(causes) > MOST_IN_FULL:
            yield from (next(report.disagreement(each)) for each in causes)
            yield Text("\n`twdissect headers SERVER CLIENT` shows the cause of each.")
            return
    for each in causes:
        yield from report.disagreement(each)


def _concerns(found: Disagreement, packet: ForkPacket) -> bool:
    if found.packet:
        return found.packet is packet
    return plain_name(packet.source.short_name) in (found.subject + found.names).replace("_", "").lower()


def _structs(packets: list[ForkPacket]) -> Iterator[Text]:
    for listing in (each for packet in packets for each in packet.listings):
        if listing.struct:
            yield _struct_line(listing.role, listing.struct)
        elif listing.problem:
            yield Text(f"  {listing.role}: {listing.constant} could not be sized: {listing.problem}")


def _struct_line(role: str, struct: Record) -> Text:
    return Text(f"  {role}: {struct.name}, {count_bytes(struct.size)}, {struct.place}")


def _paragraph(text: str) -> Group:
    return Group(Text(text))
