"""The ways in which a connection lags. One of them makes it `troubled`."""

from collections.abc import Sequence
from typing import NamedTuple

from twdissect.common.text import counted
from twdissect.engine.conversation import STALL_SECONDS
from twdissect.engine.findings import Stall
from twdissect.outputs.stats.report import ConnectionReport, Hitch
from twdissect.outputs.stats.units import duration_text, ping_text

HIGH_PING = 0.15  # as its 95th percentile
HIGH_PEAK = 0.5
MANY_MISSED = 0.05


class Symptom(NamedTuple):
    label: str  # of the fact that has the figures
    brief: str  # for a column
    phrase: str  # for a sentence


def symptoms(connection: ConnectionReport, hitches: Sequence[Hitch]) -> list[Symptom]:
    """The most telling first."""
    found = []
    if stalls := own_stalls(connection, hitches):
        count, longest = counted(len(stalls), "stall"), duration_text(stalls[0].seconds)
        found.append(Symptom("stalls", count, f"{count} of {'up to ' * (len(stalls) > 1)}{longest}"))
    shares = {"server": connection.loss.to_server, "client": connection.loss.to_client}
    if lost := {side: share for side, share in shares.items() if share and share >= MANY_MISSED}:
        phrase = " and ".join(f"{share:.0%} loss to the {side}" for side, share in lost.items())
        found.append(Symptom("loss", f"loss {max(lost.values()):.0%}", phrase))
    if (ping := connection.ping) and (ping.p95 >= HIGH_PING or ping.max >= HIGH_PEAK):
        found.append(Symptom("ping", f"peak {ping_text(ping.max)}", f"ping up to {ping_text(ping.max)}"))
    if (missed := connection.missed_snapshots or 0) >= MANY_MISSED:
        found.append(Symptom("snapshots", f"missed {missed:.0%}", f"{missed:.0%} of snapshots missed"))
    return found


def own_stalls(connection: ConnectionReport, hitches: Sequence[Hitch]) -> list[Stall]:
    """Those that no pause of the server explains."""
    seen = [each for each in hitches if connection.stalls and connection.connection in each.connections]
    return [stall for stall in connection.stalls if not any(_explains(each, stall) for each in seen)]


def _explains(hitch: Hitch, stall: Stall) -> bool:
    overlap = min(stall.time + stall.seconds, hitch.time + hitch.seconds) - max(stall.time, hitch.time)
    return overlap > 0 and stall.seconds - overlap <= STALL_SECONDS
