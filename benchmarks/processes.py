"""Runs whole processes, with their output to the null device."""

import statistics
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

Command = Sequence[str | Path]

TWDISSECT: Command = (sys.executable, "-P", "-m", "twdissect")  # the installed package, not the checkout


# A child's peak counts the memory of the process that started it, so a small one does that.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(os.waitstatus_to_exitcode(status), time.perf_counter() - start, usage.ru_maxrss / 1024)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    exit_code: int


def cost(command: Command, exit_codes: Sequence[int] = (0,)) -> Cost:
    exit_code, seconds, megabytes = subprocess.check_output(
        [sys.executable, "-Sc", _LAUNCHER, *command]
    ).split()
    if int(exit_code) not in exit_codes:
        sys.exit(f"{' '.join(map(str, command))} ended with {int(exit_code)}")
    return Cost(float(seconds), float(megabytes), int(exit_code))


def side_by_side(commands: Sequence[Command], runs: int) -> list[float]:
    """Each command's median time. They take turns, so that a busy moment costs them alike."""
    turns = [[cost(command).seconds for command in commands] for _ in range(runs)]
    return [statistics.median(times) for times in zip(*turns, strict=True)]


def print_table(header: str) -> None:
    print(f"\n| {header} |\n|{'---|' * (header.count('|') + 1)}")


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
