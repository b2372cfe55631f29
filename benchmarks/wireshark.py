"""The rate of tshark with the plugin, in one pass and without snapshot items. Start-up counts."""

import subprocess
import sys

import twdissect
from benchmarks.inputs import Inputs
from benchmarks.processes import TWDISSECT, Command, print_row, print_table, side_by_side

FRAMES = 40_000
FILTERS = {
    "0.7": "teeworlds.sv_chat",
    "ddnet": "teeworlds.sv_chat",
    "metin2": "metin2.chat",
    "Metin2 stream": "metin2.chat",
}


def measure(inputs: Inputs, runs: int) -> None:
    folder = inputs.folder / "home"
    subprocess.run(
        ["env", f"HOME={folder}", *TWDISSECT, "wireshark", "install"], check=True, capture_output=True
    )
    tshark: Command = ["env", f"HOME={folder}", "tshark", "-otwdissect.snapshot_items:false"]
    print_table("tshark with the plugin | input | frames per second | game packets per second")
    for name, wanted in FILTERS.items():
        capture = str(inputs.get(name, FRAMES))
        packets = sum(1 for _ in twdissect.read(capture))  # Metin2's bare acknowledgements are none
        read: Command = [*tshark, "-r", capture]
        if not subprocess.check_output([*read, "-c", "2000", "-Y", wanted]):
            sys.exit(f"the plugin finds no {wanted} in {name}")
        times = side_by_side([read, [*read, "-Y", wanted]], runs)
        for task, seconds in zip(["columns", f"`-Y {wanted}`"], times, strict=True):
            print_row(task, name, f"{FRAMES / seconds:,.0f}", f"{packets / seconds:,.0f}")
