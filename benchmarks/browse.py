"""Times `twdissect browse` as a user meets it: in a pseudo-terminal, from a key to the text that answers it.

Each figure is given by the clock and as processor time, which a busy machine disturbs less. It needs Linux.
"""

import fcntl
import os
import pty
import random
import re
import resource
import select
import statistics
import struct
import subprocess
import sys
import termios
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.inputs import Inputs
from benchmarks.processes import TWDISSECT, print_row, print_table

COLUMNS, LINES = 120, 40
CASES = {
    "0.7": 1_000_000,
    "16 players": 0,
    "64 players": 0,
    "Metin2 XTEA stream": 200_000,
}  # and their frames
KEYS, JUMPS = 20, 20
PAUSE_SECONDS = 0.15  # between keys
LONGEST_WAIT_SECONDS = 1800

_CURSOR_ROW = re.compile(rb"\x1b\[7;38;5;\d+[;\d]*m[ !\xc3\x97]*(\d+) +\d+\.\d{3}")
_COLORS, _LINE_ENDS = re.compile(rb"\x1b\[[\d;]*m"), re.compile(rb"\n|\x1b\[\d+;\d+H")


class Lapse(NamedTuple):
    seconds: float
    cpu_seconds: float

    def since(self, start: "Lapse") -> "Lapse":
        return Lapse(self.seconds - start.seconds, self.cpu_seconds - start.cpu_seconds)


class _Browser:
    def __init__(self, capture: Path, home: Path) -> None:
        self._terminal, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", LINES, COLUMNS, 0, 0))
        environment = {
            name: value for name, value in os.environ.items() if name not in ("NO_COLOR", "COLUMNS")
        }
        environment |= {"TERM": "xterm-256color", "XDG_CONFIG_HOME": str(home)}
        self.start = Lapse(time.perf_counter(), 0)
        command = [*TWDISSECT, "browse", capture]
        self.process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment)
        os.close(theirs)
        self._output, self.frame = b"", b""

    def now(self) -> Lapse:
        process_clock = (~self.process.pid << 3) | 2  # as clock_getcpuclockid(3) makes it
        return Lapse(time.perf_counter(), time.clock_gettime(process_clock))

    def type(self, keys: str) -> Lapse:
        """Returns the moment. What was drawn before it is passed over."""
        time.sleep(PAUSE_SECONDS)
        while select.select([self._terminal], [], [], 0)[0]:
            os.read(self._terminal, 1 << 16)
        self._output, moment = b"", self.now()
        os.write(self._terminal, keys.encode())
        return moment

    def wait_for(self, is_drawn: Callable[[bytes], object]) -> Lapse:
        while not is_drawn(self._output):
            if not select.select([self._terminal], [], [], LONGEST_WAIT_SECONDS)[0]:
                sys.exit("the browser does not answer")
            self._output = self._output[-100_000:] + os.read(self._terminal, 1 << 16)
        return self.now()

    def wait_for_cursor(self) -> Lapse:
        """To be drawn on another packet."""
        moment = self.wait_for(lambda output: set(_CURSOR_ROW.findall(output)) - {self.frame})
        self.frame = _CURSOR_ROW.findall(self._output)[-1]
        return moment

    def wait_for_details(self) -> Lapse:
        return self.wait_for(lambda output: b"frame " + self.frame + b"\x1b" in output)

    def wait_for_status(self, holding: bytes, without: bytes) -> Lapse:
        def is_drawn(output: bytes) -> bool:
            lines = _LINE_ENDS.split(_COLORS.sub(b"", output[-4000:]))
            return any(holding in line and without not in line and len(line) >= COLUMNS for line in lines)

        return self.wait_for(is_drawn)

    def megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self._terminal)


def _press(browser: _Browser, keys: Sequence[str]) -> tuple[list[Lapse], list[Lapse]]:
    """How long each took until the list answered, and until the details were there."""
    lists, details = [], []
    for key in keys:
        start = browser.type(key)
        lists.append(browser.wait_for_cursor().since(start))
        details.append(browser.wait_for_details().since(start))
    return lists, details


def _spread(lapses: Sequence[Lapse]) -> str:
    clock, cpu = ([1000 * each for each in column] for column in zip(*lapses, strict=True))
    by_clock, of_cpu = (f"{statistics.median(each):.0f} to {max(each):.0f}" for each in (clock, cpu))
    return f"{by_clock} ms ({of_cpu})"


def _seconds(lapse: Lapse, against: Lapse | None = None) -> str:
    if against is None:
        return f"{lapse.seconds:.2f} s ({lapse.cpu_seconds:.2f})"
    return f"{lapse.seconds / against.seconds:.2f} × ({lapse.cpu_seconds / against.cpu_seconds:.2f})"


def _read_briefly(capture: Path) -> Lapse:
    def now() -> Lapse:
        return Lapse(time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))

    start = now()
    subprocess.run([*TWDISSECT, "read", "-b", capture], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return now().since(start)


def figures(capture: Path, home: Path) -> dict[str, str]:
    """`home` takes the history of filters."""
    display = _read_briefly(capture)
    found = {"`read --brief`": _seconds(display)}
    browser = _Browser(capture, home)
    try:
        found["first rows"] = _seconds(browser.wait_for_cursor().since(browser.start))
        found["a key while it loads"] = _spread(_press(browser, "j" * (KEYS // 4))[0])
    finally:
        browser.close()
    browser = _Browser(capture, home)
    try:
        browser.wait_for_cursor()
        loaded = browser.wait_for_status(b" packets", without=b"loading")
        found["loading, beside `read --brief`"] = _seconds(loaded.since(browser.start), display)
        _press(browser, "G")
        found["a key"] = _spread(_press(browser, ["k", "\x1b[5~"] * (KEYS // 2))[0])
        frames = random.Random(1).sample(range(1, int(browser.frame), 10), JUMPS)
        lapses = []
        for frame in frames:
            browser.type(f":{frame}")
            lapses += _press(browser, "\r")[1]
        found["the details of a far packet"] = _spread(lapses)
        browser.type("/length > 20")
        start = browser.type("\r")
        found["a filter's first matches"] = _seconds(browser.wait_for_status(b" of ", b" 0 of ").since(start))
        filtered = browser.wait_for_status(b" of ", without=b"filtering")
        found["the whole filter, beside `read --brief`"] = _seconds(filtered.since(start), display)
        found["peak memory"] = f"{browser.megabytes():.0f} MB"
    finally:
        browser.close()
    return found


def measure(inputs: Inputs) -> None:
    """Where there are two figures, they are the median and the worst. Processor time is in brackets."""
    captures = {name: inputs.get(name, frames) for name, frames in CASES.items()}
    columns = {
        f"{name}, {CASES[name]:,} frames" if CASES[name] else name: figures(capture, inputs.folder)
        for name, capture in captures.items()
        if capture
    }
    print_table(" | ".join(["browse", *columns]))
    for figure in next(iter(columns.values())):
        print_row(figure, *(column[figure] for column in columns.values()))
