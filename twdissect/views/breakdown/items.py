"""The rows of a rebuilt snapshot: its one line, and under -V its items."""

from collections.abc import Iterator, Mapping, Set

from twdissect.model import Change, Snapshot
from twdissect.views.breakdown.rows import INDENT
from twdissect.views.look import Look, cells, wrap
from twdissect.wire.strings import printable, quoted

NARROWEST_LABEL, NARROWEST_VALUE = 14, 8


def snapshot_rows(
    snapshot: Snapshot, look: Look, names: Mapping[int, str], lists_items: bool, matched: Set[tuple[str, str]]
) -> list[str]:
    """Items that the filter matched are listed in any case, or nothing would show why the packet is."""
    pens = look.pens
    verdict = pens[{True: "good", False: "error", None: "faint"}[snapshot.crc_ok]]
    first, *rest = wrap(snapshot.summary(), look.width - INDENT - 10)
    lines = [f"{pens['title']('snapshot')}  {verdict(first)}", *(f"{'':10}{verdict(line)}" for line in rest)]
    if not (lists_items or matched):
        return lines
    owners = {owner for owner, _ in matched}
    for name, number, is_per_player, changes in snapshot.changes():
        if lists_items or name in owners:
            player = f"  {pens['faint'](quoted(names[number]))}" if is_per_player and number in names else ""
            lines.append(f"  {pens['match' if name in owners else 'to_client'](name)} {number}{player}")
            lines += _fields(changes, look, names, {label for owner, label in matched if owner == name})
    if lists_items:
        lines += (f"  {pens['faint'](f'{item.name} {item.id}')}  removed" for item in snapshot.removed)
    return lines


def _fields(changes: list[Change], look: Look, names: Mapping[int, str], marked: Set[str]) -> Iterator[str]:
    faint = look.pens["faint"]
    label_width = max([NARROWEST_LABEL, *(len(change.label) for change in changes)]) + 2
    room = look.width - INDENT - 4 - label_width
    for label, value, delta, remark, player in changes:
        aside = "  ".join(filter(None, [delta, quoted(names[player]) if player in names else remark]))
        lines = wrap(printable(value), room)
        used = cells(lines[-1])
        if label in marked:
            lines = [*map(look.pens["match"], lines)]
        if aside and max(used, NARROWEST_VALUE) + 2 + cells(aside) <= room:
            lines[-1] += " " * (max(0, NARROWEST_VALUE - used) + 2) + faint(aside)
        elif aside:
            lines += map(faint, wrap(aside, room))
        for line in lines:
            yield f"    {label:{label_width}}{line}"
            label = ""
