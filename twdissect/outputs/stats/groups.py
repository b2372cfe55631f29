"""Sorts a report's connections for every view of it: who is in trouble, and which are alike."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from twdissect.common.text import printable
from twdissect.outputs.stats.report import CaptureReport, ConnectionReport, Hitch
from twdissect.outputs.stats.symptoms import symptoms
from twdissect.outputs.stats.units import ping_text

FEWEST_ALIKE = 4  # fewer are shown one by one

_NUMBERS = re.compile(r"\S*\d\S*")


@dataclass(frozen=True)
class Group:
    """One connection, or many that are shown as one. The worst comes first."""

    members: Sequence[ConnectionReport]
    is_rest: bool = False  # they have only in common that there is no room for them

    @property
    def first(self) -> ConnectionReport:
        return self.members[0]

    @property
    def number(self) -> str:
        return str(self.first.connection) if len(self.members) == 1 else ""

    @property
    def name(self) -> str:
        if len(self.members) == 1:
            return player_name(self.first) or "(no name)"
        return f"{len(self.members):,} {'others' if self.is_rest else 'alike'}"


def player_name(connection: ConnectionReport) -> str:
    return printable(connection.player or "") or (
        "" if connection.player_id is None else f"#{connection.player_id}"
    )


def failure(connection: ConnectionReport) -> str:
    """Its cause, if that is a failure."""
    return "" if connection.cause in (None, "redirected") else str(connection.cause)


def is_in_trouble(connection: ConnectionReport) -> bool:
    return connection.troubled or bool(failure(connection))


def games(report: CaptureReport) -> list[ConnectionReport]:
    """Those that do more than browse: the failed, the lagging, those with faults, and then the largest."""
    return sorted(
        (each for each in report.connections if not each.browsing),
        key=lambda each: (bool(failure(each)), each.troubled, bool(each.faults), each.bytes),
        reverse=True,
    )


def trouble_groups(report: CaptureReport) -> list[Group]:
    """The connections in trouble. Failures come first, the commonest on top."""
    groups = _grouped(filter(is_in_trouble, games(report)), report.hitches)
    return sorted(groups, key=lambda each: not failure(each.first))


def _grouped(connections: Iterable[ConnectionReport], hitches: Sequence[Hitch]) -> list[Group]:
    """With many alike as one group, the largest first."""
    alike: dict[object, list[ConnectionReport]] = {}
    for each in connections:
        if each.troubled and not failure(each):
            key: object = symptoms(each, hitches)[0].label
        else:
            key = each.cause, each.at_fault, each.entered, _NUMBERS.sub("", each.ending)
        alike.setdefault(key, []).append(each)
    groups = [
        Group(members)
        for similar in alike.values()
        for members in ([similar] if len(similar) >= FEWEST_ALIKE else ([each] for each in similar))
    ]
    return sorted(groups, key=lambda each: (-len(each.members), each.first.connection))


def row_groups(report: CaptureReport, most: int | None) -> list[Group]:
    """At most so many rows, by number: one for each player, and one for many that ended alike."""
    if most is None:
        return [Group([each]) for each in report.connections if not each.browsing]
    played = games(report)
    is_crowded = len(played) > most  # then even players who got into the game share a row
    alike = (
        each
        for each in played
        if each.entered is False or each.half_open or (is_crowded and failure(each) and not each.troubled)
    )
    rows = [each for each in _grouped(alike, report.hitches) if len(each.members) > 1]
    folded = {member.connection for row in rows for member in row.members}
    rows += [Group([each]) for each in played if each.connection not in folded]
    shown = rows if len(rows) <= most else rows[: max(0, most - 1)]
    rest = [member for row in rows[len(shown) :] for member in row.members]
    shown.sort(key=lambda row: (len(row.members) > 1, row.first.connection))
    return [*shown, Group(rest, is_rest=True)] if rest else shown


def status(group: Group, hitches: Sequence[Hitch]) -> str:
    """A word or two on how the group fared."""
    first = group.first
    if group.is_rest:
        count = sum(map(is_in_trouble, group.members))
        return f"{count:,} in trouble" if count else ""
    if first.cause or (first.entered is False and not first.next):
        return first.cause or "not joined"
    if first.troubled:
        return symptoms(first, hitches)[0].brief
    return f"ping {ping_text(first.ping.median)}" if first.ping else ""
