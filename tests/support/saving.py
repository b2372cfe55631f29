"""Saves captures with `read -w`, and looks at the result from outside."""

import io
import subprocess

from tests.support import run
from twdissect.capture.files import read_files
from twdissect.capture.records import CaptureCounters


def save(source, *options, exit_code=0):
    """The saved bytes, and standard error. `source` is a path, or the bytes of a capture."""
    name, piped = ("-", source) if isinstance(source, bytes) else (source, None)
    result = run("read", name, "-w", "-", *options, input=piped, exit_code=exit_code)
    return result.stdout_bytes, result.stderr


def frames_of(source):
    found = []
    list(
        read_files(
            [io.BytesIO(source) if isinstance(source, bytes) else source],
            CaptureCounters(on_frame=found.append),
        )
    )
    return found


def as_captured(frames):
    return [(frame.link, frame.nanoseconds, frame.data, frame.wire_length) for frame in frames]


def tshark(data, *fields):
    """A row of the fields for each frame, with every checksum checked."""
    checks = [word for name in ("ip", "udp", "tcp") for word in ("-o", f"{name}.check_checksum:TRUE")]
    columns = [word for field in fields for word in ("-e", field)]
    done = subprocess.run(
        ["tshark", "-n", "-r", "-", *checks, "-T", "fields", *columns], input=data, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    return [tuple(line.split("\t")) for line in done.stdout.decode().splitlines()]
