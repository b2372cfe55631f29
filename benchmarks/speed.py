"""Our time beside tshark's, twnet_parser's, and our own in another view or game."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import twdissect
from benchmarks.inputs import Inputs
from benchmarks.processes import TWDISSECT, Command, print_row, print_table, side_by_side

VIEWS = {
    "`--json`": (["--json"], ["-T", "ek"]),
    "`--brief`": (["--brief"], []),
    "breakdown": ([], ["-V"]),
    "`-V`": (["-V"], ["-V"]),
}
USUAL_VIEWS = ("`--json`", "`--brief`", "breakdown")
TEEWORLDS_CASES = {
    "quiet": USUAL_VIEWS,
    "busy": (*VIEWS,),
    "busy_ddnet": USUAL_VIEWS,
    "one packet": ("breakdown",),
}
METIN2_CASES = {"Metin2 XTEA stream": USUAL_VIEWS}
START_UP_RUNS = 5  # times as many, since these are short


def against_tshark(inputs: Inputs, runs: int, cases: Mapping[str, Sequence[str]]) -> None:
    print_table("input | ours | tshark | our time | tshark's | speed")
    for name, views in cases.items():
        capture = inputs.get(name)
        for view in views if capture else ():
            ours, theirs = VIEWS[view]
            commands: list[Command] = [
                [*TWDISSECT, "read", str(capture), *ours],
                ["tshark", "-r", str(capture), *theirs],
            ]
            mine, other = side_by_side(commands, runs * (START_UP_RUNS if name == "one packet" else 1))
            options = f"`{' '.join(theirs)}`" if theirs else "default"
            print_row(name, view, options, f"{mine:.2f} s", f"{other:.2f} s", f"{other / mine:.2f}")


def against_peers(inputs: Inputs, runs: int) -> None:
    quiet = str(inputs.get("quiet"))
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
    print_table("ours, on quiet | beside | our time | its time | speed")
    for label, commands in pairs.items():
        mine, other = side_by_side(commands, runs)
        print_row(label, f"{mine:.2f} s", f"{other:.2f} s", f"{other / mine:.2f}")


def between_games(inputs: Inputs, runs: int) -> None:
    names = ("quiet", "Metin2 stream", "Metin2 XTEA stream", "Metin2 sessions")
    captures = [Path(str(inputs.get(name))) for name in names]
    times = side_by_side([[*TWDISSECT, "read", capture, "--json"] for capture in captures], runs)
    counts = [sum(len(packet.messages) for packet in twdissect.read(capture)) for capture in captures]
    rates = [count / seconds for count, seconds in zip(counts, times, strict=True)]
    print_table("`--json` on | messages per second | of quiet's")
    for name, rate in zip(names, rates, strict=True):
        print_row(name, f"{rate:,.0f}", f"{rate / rates[0]:.2f}")
