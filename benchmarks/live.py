"""A game replayed on loopback, in a network namespace of its own, and sniffed to JSON."""

import ctypes
import os
import re
import signal
import socket
import subprocess
import time
from itertools import islice
from pathlib import Path

from benchmarks.inputs import Inputs
from benchmarks.processes import TWDISSECT, print_row, print_table
from benchmarks.records import rounds

RATE, SECONDS = 25_000, 20
BURST = 20
CLONE_NEWNET = 0x40000000


def replay(inputs: Inputs) -> None:
    """It leaves this process in the new namespace, so it comes last."""
    if ctypes.CDLL(None).unshare(CLONE_NEWNET):
        print("\nThe live benchmark needs root, to make a network namespace.")
        return
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    print_table("replayed | packets per second | sent | shown | dropped | share of a core")
    for name in ("0.7", "16 players", "64 players"):
        if capture := inputs.get(name):
            print_row(name, *_sniff(capture))


def _sniff(capture: Path) -> list[str]:
    frames = [frame for _, _, frame in islice(rounds(capture), RATE * SECONDS)]
    command = [*TWDISSECT, "sniff", "-i", "lo", "--json"]
    sniffer = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    assert sniffer.stderr and "listening" in sniffer.stderr.readline()
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
        wire.bind(("lo", 0))
        start = time.perf_counter()
        for number in range(0, len(frames), BURST):
            time.sleep(max(0, start + number / RATE - time.perf_counter()))
            for frame in frames[number : number + BURST]:
                wire.send(frame)
        seconds = time.perf_counter() - start
    sniffer.send_signal(signal.SIGINT)
    _, shown, dropped = re.findall(r"\d[\d,]*", sniffer.stderr.readlines()[-1])
    _, sniffer.returncode, usage = os.wait4(sniffer.pid, 0)
    load = (usage.ru_utime + usage.ru_stime) / seconds
    return [f"{len(frames) / seconds:,.0f}", f"{len(frames):,}", shown, dropped, f"{load:.0%}"]
