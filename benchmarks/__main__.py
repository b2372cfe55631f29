"""python -m benchmarks: builds its inputs, and prints the tables of docs/performance.md."""

import compileall
import shutil
import tempfile
from pathlib import Path

import click

import twdissect
from benchmarks import browse, live, memory, recording, speed, ways, wireshark
from benchmarks.inputs import Inputs
from twdissect.common.compiled import BUILD

PARTS = ("speed", "ways", "metin2", "peers", "memory", "live", "browse", "wireshark")


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--runs", default=3, show_default=True, help="Of each command; the median counts.")
@click.option(
    "--busy",
    type=click.Path(path_type=Path),
    default="../shared/captures/teeworlds",
    show_default=True,
    help="The folder with busy_075.pcap and busy_ddnet.pcap. Without them their rows are left out.",
)
@click.option(
    "--release",
    type=click.Path(exists=True, path_type=Path),
    help="Another release's `twdissect` command, to time in place of tshark.",
)
def main(parts: tuple[str, ...], runs: int, busy: Path, release: Path | None) -> None:
    parts = parts or PARTS
    needs_tshark = "wireshark" in parts or "ways" in parts or ("speed" in parts and not release)
    if needs_tshark and not shutil.which("tshark"):
        raise click.ClickException("tshark is not installed")
    compileall.compile_dir(Path(twdissect.__file__).parent, quiet=1)  # as installing does
    print(f"twdissect {twdissect.__version__} ({BUILD})")
    with tempfile.TemporaryDirectory() as folder:
        inputs = Inputs(Path(folder), busy)
        if "speed" in parts:
            speed.against(inputs, runs, release)
        if "ways" in parts:
            ways.measure(inputs, runs)
        if "metin2" in parts:
            speed.between_games(inputs, runs)
        if "peers" in parts:
            speed.against_peers(inputs, runs)
        if "memory" in parts:
            memory.growth(inputs)
            memory.peaks(Path(folder))
        if "live" in parts:
            live.replay(inputs)
            recording.record()
        if "browse" in parts:
            browse.measure(inputs)
        if "wireshark" in parts:
            wireshark.measure(inputs, runs)


main()
