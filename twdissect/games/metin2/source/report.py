"""What `twdissect headers` prints: a fork beside the classic tables, or its server beside its client."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from twdissect.common.text import printable
from twdissect.fields.composites import Array, Nested, fixed_size
from twdissect.fields.field import WireField
from twdissect.fields.foreign import fields_of
from twdissect.games.metin2.layers.kinds import GamePacket
from twdissect.games.metin2.source.comparison import Disagreement, PairComparison
from twdissect.games.metin2.source.fork import Fork
from twdissect.games.metin2.source.packets import ForkPacket, is_opaque
from twdissect.games.metin2.source.transport import KEY_AGREEMENT, cipher_of

_DIRECTIONS = {"CG": "client to server", "GC": "server to client", "GG": "between game cores"}
_CHANGES = ("resized", "rearranged", "renumbered", "new")


def differences(fork: Fork, compared: PairComparison | None) -> list[RenderableType]:
    parts: list[RenderableType] = [*_sources(fork)]
    for kind in _DIRECTIONS:
        packets = [each for each in fork.packets if each.kind == kind and each.layer]
        if packets:
            parts += [Text(), *_of_kind(kind, packets)]
    parts += _problems(fork)
    if compared and compared.found:
        parts += [Text(), _verdict(compared) + Text(" Give the folder twice to see which.")]
    return parts


def comparison(compared: PairComparison) -> list[RenderableType]:
    fork = compared.fork
    parts: list[RenderableType] = [*_sources(fork)]
    for each in compared.found:
        parts += [Text(), *disagreement(each)]
    parts += [] if compared.framings_differ else _problems(fork)
    parts += [Text(), Text("Not compared", "title")]
    for what, names in compared.not_compared.items():
        parts.append(Text.assemble(f"  {what}", (f": {', '.join(names)}" if names else "", "faint")))
    return [*parts, Text(), _verdict(compared)]


def disagreement(found: Disagreement) -> Iterator[Text]:
    yield Text.assemble((found.subject, "title"), f": {found.finding}")
    yield from (Text(f"  {printable(cause)}") for cause in found.causes)


def _verdict(compared: PairComparison) -> Text:
    if compared.found:
        return Text(f"The server and the client disagree on {compared.summary}.", "error")
    return Text("The server and the client agree on every packet and setting that was compared.", "good")


def _sources(fork: Fork) -> Iterator[Text]:
    for role, tables in fork.tables.items():
        side = tables.side
        is_encrypted = KEY_AGREEMENT in (cipher_of(side) or ())
        remark = "; built with key agreement, so it needs a traffic log" if is_encrypted else ""
        yield Text.assemble((role, "title"), f"  {side.place}", (remark, "faint"))


def _of_kind(kind: str, packets: list[ForkPacket]) -> Iterator[RenderableType]:
    table = Table("", "name", "change", "classic", "fork", "fields", box=None, header_style="faint")
    for index in (0, 3, 4):
        table.columns[index].justify = "right"
    table.columns[1].overflow = table.columns[5].overflow = "fold"
    counts = dict.fromkeys(("as classic", *_CHANGES), 0)
    for packet in packets:
        layer, ours = packet.layer, packet.ours
        if layer and (change := _change(layer, ours)):
            details = _details(layer, ours) if ours else packet.source.struct and packet.source.struct.name
            row = (packet.opcode, layer.wire_name, change, _size(ours), _size(layer), details or "")
            table.add_row(*map(str, row))
        counts[(layer and change) or "as classic"] += 1
    summary = ", ".join(f"{count} {change}" for change, count in counts.items() if count)
    yield Text.assemble((f"{kind}, {_DIRECTIONS[kind]}", "title"), f": {summary}")
    if table.row_count:
        yield table


def _change(layer: type[GamePacket], ours: type[GamePacket] | None) -> str:
    if not ours:
        return "new"
    if is_opaque(ours) and ours.length_type and layer.length_type:
        return "renumbered" if layer.wire_id != ours.wire_id else ""
    if _size(layer) != _size(ours):
        return "resized"
    if layer.wire_id != ours.wire_id:
        return "renumbered"
    return "rearranged" if not is_opaque(ours) and _widths(layer) != _widths(ours) else ""


def _size(layer: type[GamePacket] | None) -> str:
    """With a plus if more may follow."""
    if not layer:
        return ""
    least = sum(field.width or 0 for field in fields_of(layer) if not field.condition)
    return f"{least}+" if fixed_size(layer) is None else str(least)


def _widths(layer: type[GamePacket]) -> list[tuple[str, int | None]]:
    return [pair for field in layer.own_fields() for pair in _leaves(field, "")]


def _leaves(field: WireField, path: str) -> Iterator[tuple[str, int | None]]:
    """Each field's path and bytes. An array of structs gives its count, then its element's fields."""
    if isinstance(field, Array) and isinstance(field.element, Nested):
        yield f"{path}{field.label}[]", field.count if isinstance(field.count, int) else None
        yield from _leaves(field.element, path)
    elif isinstance(field, Nested):
        for inner in fields_of(field.layer):
            yield from _leaves(inner, f"{path}{field.label}.")
    else:
        yield path + field.label, field.width


def _details(layer: type[GamePacket], ours: type[GamePacket]) -> str:
    details = [f"was {ours.wire_id}"] if layer.wire_id != ours.wire_id else []
    if not is_opaque(ours):
        now, before = dict(_widths(layer)), dict(_widths(ours))
        for path, width in now.items():
            if path not in before:
                details.append(f"+{path}")
            elif width != before[path]:
                details.append(f"{path} {before[path]}→{width}")
        details += (f"-{path}" for path in before if path not in now)
    return ", ".join(details)


def _problems(fork: Fork) -> Iterator[RenderableType]:
    doubts = [
        (each.reads_more, f"{each.constant}: the server may read more bytes after its struct")
        for packet in fork.packets
        if packet.layer and not packet.ours and fixed_size(packet.layer) and not packet.layer.length_type
        for each in packet.listings
        if each.reads_more
    ]
    unused = [
        (packet.problem.place, f"{packet.source.constant}: {packet.problem.cause}")
        for packet in fork.packets
        if packet.problem and not packet.is_in_use and (packet.source.problem or not packet.is_leftover)
    ]
    for title, style, problems in (
        ("Could not be sized", "warning", fork.problems),
        ("Sized by the struct alone", "title", doubts),
        ("Not sized, and not seen in use", "title", unused),
    ):
        if problems:
            yield Text()
            yield Text(title, style)
            yield from (Text.assemble((f"  {place}: ", "faint"), cause) for place, cause in problems)
