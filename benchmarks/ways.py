"""Every other way in which users call us, each beside `read --brief` on the same packets."""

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

VIEWS = ["-b --color always", "--color always", "-V", "-x", "--flow", "--scrub -w -"]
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
    forms = _other_forms(capture, folder)
    ways: dict[str, Command] = {
        **{f"`--brief` on {name}": [*TWDISSECT, "read", "-b", path] for name, path in forms.items()},
        **{f"`read {view}`": [*TWDISSECT, "read", *view.split(), capture] for view in VIEWS},
        **{f"`export {what}`": [*TWDISSECT, "export", what, capture] for what in ("chat", "positions")},
        **{
            f"`export {what}`": [*TWDISSECT, "export", what, capture, "-o", folder / what]
            for what in ("maps", "demo")
        },
        **{f"`{name}`": _program(code, capture) for name, code in PROGRAMS.items()},
    }
    print_table("way | time | speed beside `--brief`")
    brief, *times = side_by_side([[*TWDISSECT, "read", "-b", capture], *ways.values()], runs)
    for label, seconds in zip(ways, times, strict=True):
        print_row(label, f"{seconds:.2f} s", f"{brief / seconds:.2f}")
    short = write(folder / "short.pcap", islice(records(capture), SCAPY_PACKETS))
    with_scapy = _program("import twdissect.layers, scapy.utils\nscapy.utils.rdpcap(path)", short)
    _print_beside_brief("`rdpcap`", with_scapy, short, runs)
    if crowd := inputs.get("64 players"):
        subprocess.run(
            [*TWDISSECT, "export", "demo", crowd, "-o", folder / "crowd"], capture_output=True, check=True
        )
        demo = max((folder / "crowd").iterdir(), key=lambda path: path.stat().st_size)
        _print_beside_brief("`--brief` on a demo", [*TWDISSECT, "read", "-b", demo], crowd, runs)


def _print_beside_brief(label: str, command: Command, capture: Path, runs: int) -> None:
    seconds, brief = side_by_side([command, [*TWDISSECT, "read", "-b", capture]], runs)
    print_row(label, f"{seconds:.2f} s", f"{brief / seconds:.2f}")
