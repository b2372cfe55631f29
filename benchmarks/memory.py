"""Peak memory and time at ten times the packets and connections, and on inputs that ask for much."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import large_inputs as large
from benchmarks.inputs import PACKETS, Inputs
from benchmarks.processes import TWDISSECT, cost, print_row, print_table

CASES = [
    ("0.7", "read --json"),
    ("0.7", "stats"),
    ("Metin2 XTEA stream", "read --json"),
    ("metin2", "read --json"),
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
    for name in ("16 players", "64 players"):
        if capture := inputs.get(name):
            megabytes = cost([*TWDISSECT, "read", "--json", capture]).megabytes
            print_row(f"{name}, as it is", "`read --json`", f"{megabytes:.0f} MB", "", "", "")


def _large_cases(folder: Path) -> Iterator[tuple[str, str, Path]]:
    """Each input is made when its turn comes."""
    structs = "".join(f"struct S{n} {{ BYTE a; DWORD b; }};\n" for n in range(50_000))
    chained = "".join(f"E{n + 1} = E{n} + 1," for n in range(20_000))
    macros = "".join(f"#define M{n + 1} M{n}\n" for n in range(200))
    for number, (name, declarations, members) in enumerate([
        ("3.9 MB of `;`", ";" * 3_900_000, ""),
        ("149,000 of `;`", ";" * 149_000, ""),
        ("50,000 structs", structs, ""),
        ("a line of 2 MB with a macro", "#define A\nA" + ";" * 2_000_000, ""),
        ("200 macros within each other", f"#define M0 {';' * 30_000}\n{macros}M200", ""),
        ("140,000 open brackets", "int a = " + "(" * 140_000, ""),
        ("an enum of 20,000 sums", f"enum E {{ E0, {chained} }};", "E e;"),
    ]):  # fmt: skip
        yield name, "headers", large.server_source(folder / f"source {number}", declarations, members)
    pings = large.log_of_pings(folder / "pings.log", 2_000_000)
    for command in ("read --json", "read", "stats"):
        yield "a log line of 2 million pings", command, pings
    yield "the same with colons", "stats", large.log_of_pings(folder / "colons.log", 1_300_000, ":")
    for number, (name, command, frames) in enumerate([
        ("600 foreign segments of 1 MiB", "read -w -", large.foreign_segments(600)),
        ("300 game frames of 1 MiB", "read -w -", large.padded_game_frames(300)),
        ("32 segments of 60,000 pings", "stats", large.segments_of_pings(32, 60_000)),
        ("a million pings behind a hole", "stats", large.segments_of_pings(700, 1400, has_hole=True)),
    ]):  # fmt: skip
        yield name, command, large.gzipped(folder / f"frames {number}.pcap.gz", frames)
    joins = large.joins_amid_a_flood(folder / "joins.pcap", 11_000)
    for command in ("stats --json", "stats", f"export demo -o {folder / 'demos'}"):
        yield "11,000 joins amid a flood", command, joins


def peaks(folder: Path) -> None:
    print_table("input | command | peak | seconds | exit code")
    for name, command, path in _large_cases(folder):
        found = cost([*TWDISSECT, *command.split(), path], exit_codes=(0, 1, 2))
        shown = f"`{command.partition(' -o')[0]}`"
        print_row(name, shown, f"{found.megabytes:.0f} MB", f"{found.seconds:.1f}", found.exit_code)
