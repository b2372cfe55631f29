"""Holds the verdicts of `stats --json` against the truths of recorded sessions."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from click.testing import CliRunner

from benchmarks.processes import print_row, print_table
from twdissect.cli import main as twdissect

LEAST_RIGHT = 0.9


@dataclass(frozen=True)
class Score:
    seed: int
    kind: str
    is_healthy: bool
    blames_wrong_side: bool
    has_right_cause: bool  # for a healthy session, that is none
    comparison: str


def judge(truth: dict[str, Any], connections: list[dict[str, Any]]) -> Score:
    """A session may show as several connections. Its cause is the first that any of them has."""
    cause = next((each["cause"] for each in connections if each.get("cause")), None)
    blamed = {each["at_fault"] for each in connections if each.get("at_fault")}
    return Score(
        truth["plan"]["seed"],
        truth["plan"]["fault"]["kind"],
        is_healthy=truth["outcome"] == "healthy",
        blames_wrong_side=bool(blamed - {truth["at_fault"]}),
        has_right_cause=cause in (truth["causes"] or [None]),
        comparison=f"{cause or 'no cause'} by {' and '.join(sorted(blamed)) or 'nobody'}; the truth is "
        f"{' or '.join(truth['causes']) or 'no cause'} by {truth['at_fault'] or 'nobody'}",
    )


def scores(folder: Path) -> Iterator[Score]:
    for truth in sorted(folder.glob("*.json")):
        capture = truth.with_suffix(".pcap")
        result = CliRunner().invoke(twdissect, ["stats", "--json", str(capture)], catch_exceptions=False)
        if result.exit_code:
            raise RuntimeError(f"stats failed on {capture}: {result.stderr}")
        yield judge(json.loads(truth.read_text()), json.loads(result.stdout)["connections"])


def meets_targets(found: Sequence[Score]) -> bool:
    broken = [each.has_right_cause for each in found if not each.is_healthy]
    return (
        not any(each.blames_wrong_side for each in found)
        and all(each.has_right_cause for each in found if each.is_healthy)
        and sum(broken) >= LEAST_RIGHT * len(broken)
    )


def print_scores(found: Sequence[Score]) -> None:
    print_table("fault | wrong side blamed | healthy, with a cause | ended or stalled, with the right cause")
    for kind in sorted({each.kind for each in found}):
        print_row(kind, *_figures([each for each in found if each.kind == kind]))
    print_row("all", *_figures(found))
    print()
    for each in found:
        if each.blames_wrong_side or not each.has_right_cause:
            mistake = "wrong side" if each.blames_wrong_side else "wrong cause"
            print(f"seed {each.seed} ({each.kind}), {mistake}: {each.comparison}")


def _figures(found: Sequence[Score]) -> list[str]:
    healthy = [not each.has_right_cause for each in found if each.is_healthy]
    broken = [each.has_right_cause for each in found if not each.is_healthy]
    return [
        f"{sum(each.blames_wrong_side for each in found)} of {len(found)}",
        f"{sum(healthy)} of {len(healthy)}",
        f"{sum(broken)} of {len(broken)}" + (f" ({sum(broken) / len(broken):.0%})" if broken else ""),
    ]
