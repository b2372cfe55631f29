"""python -m benchmarks.recording: a game replayed on loopback, and saved by `sniff -q -w` with rotation."""

import ctypes
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from benchmarks.inputs import SAMPLES
from benchmarks.live import CLONE_NEWNET
from benchmarks.processes import TWDISSECT, print_row, print_table
from benchmarks.records import records

RATE, SECONDS = 50_000, 10
BURST = 50


def record() -> None:
    """It leaves this process in a new network namespace."""
    if ctypes.CDLL(None).unshare(CLONE_NEWNET):
        print("\nThe recording benchmark needs root, to make a network namespace.")
        return
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    print_table("interface | packets per second | sent | saved | files | dropped | CPU per packet")
    for interface in ("lo", "any"):
        with tempfile.TemporaryDirectory() as folder:
            print_row(interface, *_record(interface, Path(folder)))


def _record(interface: str, folder: Path) -> list[str]:
    command = [*TWDISSECT, "sniff", "-i", interface, "-q", "-C", "10", "-w", folder / "game.pcap"]
    sniffer = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    assert sniffer.stderr and "listening" in sniffer.stderr.readline()
    sent, seconds = RATE * SECONDS, _replay()
    sniffer.send_signal(signal.SIGTERM)
    dropped = re.findall(r"\d[\d,]*", sniffer.stderr.read())[-1]
    _, sniffer.returncode, usage = os.wait4(sniffer.pid, 0)
    files = list(folder.iterdir())
    saved = sum(1 for file in files for _ in records(file))
    cost = f"{(usage.ru_utime + usage.ru_stime) / sent * 1e6:.1f} µs"
    return [f"{sent / seconds:,.0f}", f"{sent:,}", f"{saved:,}", str(len(files)), dropped, cost]


def _replay() -> float:
    """Returns how long it took."""
    frames = cycle(frame for _, _, frame in records(SAMPLES / "full_ddnet.pcap"))
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
        wire.bind(("lo", 0))
        start = time.perf_counter()
        for number in range(0, RATE * SECONDS, BURST):
            if (ahead := start + number / RATE - time.perf_counter()) > 0:
                time.sleep(ahead)
            for frame in islice(frames, BURST):
                wire.send(frame)
        return time.perf_counter() - start


if __name__ == "__main__":
    record()
