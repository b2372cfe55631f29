"""Our time beside tshark's, twnet_parser's, another release's, and our own in another view or game."""

import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import twdissect
from benchmarks.inputs import Inputs
from benchmarks.processes import TWDISSECT, Command, print_row, print_table, side_by_side


class Task(NamedTuple):
    """One job, as we and as tshark are asked for it, and the inputs that it is timed on."""

    ours: Sequence[str]
    tshark: Sequence[str]
    inputs: Sequence[str]


SESSIONS, CROWDS = ("0.7", "ddnet", "metin2"), ("16 players", "64 players")
FIELDS = ["-T", "fields", "-e", "frame.number", "-e", "ip.src", "-e", "udp.srcport"]
INPUTS = (*SESSIONS, "pcapng", *CROWDS, "gaps", "others", "flood")
KEPT_ASIDE = ("0.6.5", "lossy ddnet")
CELLS = [
    Task(["read", "--brief"], [], INPUTS),
    Task(["read"], ["-V"], [*SESSIONS, *CROWDS]),
    Task(["read", *FIELDS], FIELDS, ["ddnet", "64 players"]),
    Task(["read", "-Y", "udp.port == 1"], ["-Y", "udp.port == 1"], ["ddnet"]),
    Task(["read", "-w", "-"], ["-Y", "udp", "-w", "-"], ["ddnet"]),
    Task(
        ["stats"],
        ["-q", "-z", "conv,udp", "-z", "io,stat,10", "-z", "expert"],
        ["ddnet", "flood", "16 players"],
    ),
]
FURTHER_CELLS = [  # outside the mean
    Task(["read", "--brief"], [], ["ten packets", *KEPT_ASIDE]),
    Task(["read", "--json"], ["-T", "ek"], [*INPUTS, *KEPT_ASIDE]),
]
CELLS_OF_RELEASES = [
    Task(ours, [], ["64 players"])
    for ours in (["read", "-V"], ["read", "--scrub", "-w", "-"], ["export", "demo"])
]
START_UP_RUNS = 5  # times as many, since these are short


def against(inputs: Inputs, runs: int, release: Path | None = None) -> None:
    """Beside tshark, or beside the `twdissect` command of another release."""
    print_table(f"ours | input | our time | {'that release' if release else 'tshark'} | speed")
    tasks = [task for task in CELLS if not (release and "-T" in task.ours)]
    speeds = [speed for task in tasks for speed in _time(task, inputs, runs, release)]
    print_row("geometric mean", "", "", "", f"{geometric_mean(speeds):.2f}")
    for task in FURTHER_CELLS + (CELLS_OF_RELEASES if release else []):
        _time(task, inputs, runs, release)


def _time(task: Task, inputs: Inputs, runs: int, release: Path | None) -> list[float]:
    speeds = []
    for name in task.inputs:
        if capture := inputs.get(name):
            folder: Command = ["-o", inputs.folder] if "demo" in task.ours else []
            ours: Command = [*task.ours, capture, *folder]
            peer: Command = [release, *ours] if release else ["tshark", "-r", capture, *task.tshark]
            turns = runs * (START_UP_RUNS if name == "ten packets" else 1)
            mine, other = side_by_side([[*TWDISSECT, *ours], peer], turns)
            speeds.append(other / mine)
            print_row(
                f"`{' '.join(task.ours)}`", name, f"{mine:.2f} s", f"{other:.2f} s", f"{speeds[-1]:.2f}"
            )
    return speeds


def against_peers(inputs: Inputs, runs: int) -> None:
    quiet = str(inputs.get("0.7"))
    read: Command = [*TWDISSECT, "read", quiet]
    pairs: dict[str, list[Command]] = {
        "`--json` | twnet_parser, parsing only": [
            [*read, "--json"],
            [sys.executable, "-m", "benchmarks.twnet_peer", quiet],
        ],
        "`stats` | `--json`": [[*TWDISSECT, "stats", quiet], [*read, "--json"]],
        "`-w` | `--json`": [[*read, "-w", "-"], [*read, "--json"]],
        "`--scrub -w` | `--json`": [[*read, "--scrub", "-w", "-"], [*read, "--json"]],
        "`export demo` | `--json`": [
            [*TWDISSECT, "export", "demo", quiet, "-o", inputs.folder / "demos"],
            [*read, "--json"],
        ],
        "`-Y cl_say` | `--brief`": [[*read, "-Y", "cl_say"], [*read, "--brief"]],
    }
    print_table("ours, on 0.7 | beside | our time | its time | speed")
    for label, commands in pairs.items():
        mine, other = side_by_side(commands, runs)
        print_row(label, f"{mine:.2f} s", f"{other:.2f} s", f"{other / mine:.2f}")


def between_games(inputs: Inputs, runs: int) -> None:
    names = ("0.7", "Metin2 stream", "Metin2 XTEA stream", "metin2")
    captures = [Path(str(inputs.get(name))) for name in names]
    times = side_by_side([[*TWDISSECT, "read", capture, "--json"] for capture in captures], runs)
    counts = [sum(len(packet.messages) for packet in twdissect.read(capture)) for capture in captures]
    rates = [count / seconds for count, seconds in zip(counts, times, strict=True)]
    print_table("`--json` on | messages per second | of 0.7's")
    for name, rate in zip(names, rates, strict=True):
        print_row(name, f"{rate:,.0f}", f"{rate / rates[0]:.2f}")
