"""Peak memory and time at ten times the packets and connections."""

from benchmarks.inputs import PACKETS, Inputs
from benchmarks.processes import TWDISSECT, cost, print_row, print_table

CASES = [
    ("quiet", "read --json"),
    ("quiet", "stats"),
    ("Metin2 XTEA stream", "read --json"),
    ("Metin2 sessions", "read --json"),
]


def growth(inputs: Inputs) -> None:
    print_table(f"input | command | {PACKETS:,} frames | {10 * PACKETS:,} | memory ratio | time ratio")
    for name, command in CASES:
        small, large = (
            cost([*TWDISSECT, *command.split(), str(inputs.get(name, n * PACKETS))]) for n in (1, 10)
        )
        sizes = (f"{each.megabytes:.0f} MB" for each in (small, large))
        ratios = f"{large.megabytes / small.megabytes:.2f}", f"{large.seconds / small.seconds:.1f}"
        print_row(name, f"`{command}`", *sizes, *ratios)
    for name in ("busy", "busy_ddnet"):
        if capture := inputs.get(name):
            megabytes = cost([*TWDISSECT, "read", "--json", capture]).megabytes
            print_row(f"{name}, as it is", "`read --json`", f"{megabytes:.0f} MB", "", "", "")
