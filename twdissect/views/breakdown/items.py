"""The rows of a rebuilt snapshot: its one line, and under -V its items."""

from collections.abc import Iterator, Mapping, Set

from twdissect.model import Change, Snapshot
from twdissect.text import printable, quoted
from twdissect.views.breakdown.painter import RowPainter
from twdissect.views.look import wrap

NARROWEST_LABEL, VALUE_COLUMN = 14, 8
_VERDICT_STYLES = {True: "good", False: "error", None: "faint"}


class SnapshotRows:
    def __init__(self, painter: RowPainter, lists_items: bool) -> None:
        self.painter, self.pens, self.lists_items = painter, painter.look.pens, lists_items
        self.opening = f"{self.pens['title']('snapshot')}  "
        self.room = painter.width - len("snapshot  ")

    def summary(self, snapshot: Snapshot) -> str:
        text, pen = snapshot.summary(), self.pens[_VERDICT_STYLES[snapshot.crc_ok]]
        if len(text) <= self.room:
            return self.opening + pen(text)
        return self.opening + "\n  ".join(map(pen, wrap(text, self.room)))

    def items(
        self, snapshot: Snapshot, names: Mapping[int, str], matched: Set[tuple[str, str]]
    ) -> Iterator[str]:
        """Those that the filter matched are listed even without -V, to show why the packet is there."""
        pens, faint = self.pens, self.pens["faint"]
        owners = {owner for owner, _ in matched}
        for name, number, is_per_player, changes in snapshot.changes():
            if self.lists_items or name in owners:
                player = f"  {faint(quoted(names[number]))}" if is_per_player and number in names else ""
                yield f"  {pens['match' if name in owners else 'to_client'](name)} {number}{player}"
                yield from self._fields(changes, names, {label for owner, label in matched if owner == name})
        for item in snapshot.removed if self.lists_items else ():
            yield f"  {faint(f'{item.name} {item.id}')}  removed"

    def _fields(self, changes: list[Change], names: Mapping[int, str], marked: Set[str]) -> Iterator[str]:
        label_width = max([NARROWEST_LABEL, *(len(change.label) for change in changes)]) + 2
        room = self.painter.width - 4 - label_width
        for label, value, delta, remark, player in changes:
            if player is not None and player in names:
                remark = quoted(names[player])
            aside = f"{delta}  {remark}".strip()
            for line in self.painter.beside(printable(value), aside, room, label in marked, VALUE_COLUMN):
                yield f"    {label:{label_width}}{line}"
                label = ""
