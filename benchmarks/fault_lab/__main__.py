"""python -m benchmarks.fault_lab: records sessions with injected faults, and scores the verdicts on them."""

import os
import re
import time
from pathlib import Path

import click

from benchmarks.fault_lab import recording, scoring, servers
from benchmarks.fault_lab.plan import plan_of


def _seeds(context: click.Context, option: click.Parameter, text: str) -> range:
    if not (found := re.fullmatch(r"(\d+):(\d+)", text)) or int(found[1]) >= int(found[2]):
        raise click.BadParameter("give the first seed and the one after the last, as in 0:120")
    return range(int(found[1]), int(found[2]))


@click.group()
def main() -> None:
    """Sessions against the real servers, each with one fault or none."""


@main.command()
@click.option("--seeds", required=True, callback=_seeds, metavar="FIRST:END", help="END is left out.")
@click.option("--jobs", default=20, type=click.IntRange(1), show_default=True, help="Sessions at once.")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def record(seeds: range, jobs: int, folder: Path) -> None:
    """Write each seed's capture, truth and server log into FOLDER."""
    if missing := [name for server, name in servers.PROGRAMS.items() if not servers.program(server)]:
        raise click.ClickException(f"the lab needs {' and '.join(missing)}")
    start, failed, repeats = time.monotonic(), [], 0
    try:
        for seed, outcome, disturbances in recording.record(seeds, folder, min(jobs, len(seeds))):
            for disturbance in disturbances:
                print(f"seed {seed} was disturbed: {disturbance}")
            print(f"seed {seed} ({plan_of(seed).fault.kind}): {outcome or 'not recorded'}", flush=True)
            repeats += len(disturbances)
            failed += [str(seed)] * (outcome is None)
    except OSError as error:
        raise click.ClickException(str(error)) from error
    wall, cpu = time.monotonic() - start, sum(os.times()[:4])
    print(f"{len(seeds)} sessions and {repeats} disturbed attempts took {wall:.0f} s, and {cpu:.0f} s of CPU")
    if failed:
        raise click.ClickException(f"these seeds were disturbed every time: {', '.join(failed)}")


@main.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def score(folder: Path) -> None:
    """Compare the verdicts on FOLDER's captures with their truths. A missed target gives exit code 1."""
    if not (found := list(scoring.scores(folder))):
        raise click.ClickException(f"{folder} holds no recorded session")
    scoring.print_scores(found)
    raise SystemExit(not scoring.meets_targets(found))


main()
