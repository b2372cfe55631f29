"""Every other way in which users call us, each beside tshark's nearest job on the same packets."""

import gzip
import struct
import subprocess
import sys
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from benchmarks.inputs import Inputs
from benchmarks.processes import TWDISSECT, Command, print_row, print_table, side_by_side
from benchmarks.records import PORTS, PORTS_OFFSET, records, write
from twdissect.capture.net.link import Link

PACKETS = 40_000
SCAPY_PACKETS = 4000  # Scapy's own dissection takes a hundred times as long
IP_OFFSET, PAYLOAD_OFFSET = 14, 42
GRE = 47

VIEWS = {
    "-b --color always": "--color",
    "--color always": "-V",
    "-V": "-V",
    "-x": "-V -x",
    "--flow": "-q -z flow,any,standard",
    "--scrub -w -": "-Y udp -w -",
}
PAYLOADS = "-T fields -e data"  # where somebody would begin who wanted an export, or the packets in a program
PROGRAMS = {
    "twdissect.read": "for packet in twdissect.read(path): pass",
    "as_dict": "for packet in twdissect.read(path): twdissect.as_dict(packet)",
}


def _as_ipv6(frame: bytes) -> bytes:
    addresses = b"".join(b"\x20\x01\x0d\xb8" + bytes(8) + frame[at : at + 4] for at in (26, 30))
    udp = frame[PORTS_OFFSET:]
    return frame[:12] + b"\x86\xdd" + struct.pack("!B3xHBB", 0x60, len(udp), 17, 64) + addresses + udp


def _as_cooked(frame: bytes) -> bytes:
    return struct.pack("!HHH8s", 0, 1, 6, frame[6:12]) + frame[12:]


def _in_gre(frame: bytes) -> bytes:
    inner = b"\0\0\x08\0" + frame[IP_OFFSET:]
    outer = struct.pack("!BxH4xBB2x8s", 0x45, 20 + len(inner), 64, GRE, bytes([192, 0, 2, 1, 192, 0, 2, 2]))
    return frame[:IP_OFFSET] + outer + inner


def _log_line(seconds: int, microseconds: int, frame: bytes) -> str:
    src, dst = (".".join(map(str, frame[at : at + 4])) for at in (26, 30))
    sport, dport = PORTS.unpack_from(frame, PORTS_OFFSET)
    return f"{seconds}.{microseconds:06} udp {src}:{sport} > {dst}:{dport} {frame[PAYLOAD_OFFSET:].hex()}\n"


def _other_forms(capture: Path, folder: Path) -> dict[str, Path]:
    def changed(name: str, change: Callable[[bytes], bytes], link: int = Link.ETHERNET) -> Path:
        frames = ((seconds, fraction, change(frame)) for seconds, fraction, frame in records(capture))
        return write(folder / f"{name}.pcap", frames, link)

    packed, log = folder / "packed.pcap.gz", folder / "traffic.log"
    packed.write_bytes(gzip.compress(capture.read_bytes(), 6))
    log.write_text("".join(_log_line(*record) for record in records(capture)))
    return {
        "IPv6": changed("ipv6", _as_ipv6),
        "Linux cooked": changed("cooked", _as_cooked, Link.COOKED),
        "GRE": changed("gre", _in_gre),
        "gzip": packed,
        "traffic log": log,
    }


def _program(code: str, capture: Path) -> Command:
    return [sys.executable, "-P", "-c", f"import sys, twdissect\npath = sys.argv[1]\n{code}", capture]


def measure(inputs: Inputs, runs: int) -> None:
    capture, folder = Path(str(inputs.get("ddnet", PACKETS))), inputs.folder

    def time(label: str, ours: Command, options: str = "", file: Path = capture) -> None:
        mine, other = side_by_side([ours, ["tshark", "-r", file, *options.split()]], runs)
        print_row(label, f"`{options}`" if options else "default", f"{mine:.2f} s", f"{other / mine:.2f}")

    print_table("way | tshark | our time | speed")
    for name, path in _other_forms(capture, folder).items():
        is_log = path.suffix == ".log"
        time(f"`--brief` on {name}", [*TWDISSECT, "read", "-b", path], file=capture if is_log else path)
    for view, options in VIEWS.items():
        time(f"`read {view}`", [*TWDISSECT, "read", *view.split(), capture], options)
    for what in ("chat", "positions", "maps", "demo"):
        target: Command = ["-o", folder / what] if what in ("maps", "demo") else []
        time(f"`export {what}`", [*TWDISSECT, "export", what, capture, *target], PAYLOADS)
    for name, code in PROGRAMS.items():
        time(f"`{name}`", _program(code, capture), PAYLOADS)
    short = write(folder / "short.pcap", islice(records(capture), SCAPY_PACKETS))
    time(
        "`rdpcap`",
        _program("import twdissect.layers, scapy.utils\nscapy.utils.rdpcap(path)", short),
        "-V",
        short,
    )
    if crowd := inputs.get("64 players"):
        subprocess.run(
            [*TWDISSECT, "export", "demo", crowd, "-o", folder / "crowd"], capture_output=True, check=True
        )
        demo = max((folder / "crowd").iterdir(), key=lambda path: path.stat().st_size)
        time("`--brief` on a demo of 64 players", [*TWDISSECT, "read", "-b", demo], file=crowd)
