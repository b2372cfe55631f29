"""The child's end of the channel to the plugin.

Lua's `io.popen` goes one way only, so requests come through a FIFO, whose path is the first answer. A request
is a line, and each gets one answer: a line of byte 1 and a length, and so many bytes. Whatever else the child
prints, such as an error, is thereby told from an answer.

    new NUMBER TIME LENGTH SPORT DPORT HEX    a frame that Wireshark sees for the first time
    part HEX                                  the start of the next such frame, if it is large
    old NUMBER                                a frame that it visits again
    only NAME...                              the fields that first visits need, if not all
"""

import os
import signal
import sys
import tempfile
import time
from binascii import unhexlify
from collections.abc import Iterable, Iterator
from pathlib import Path
from select import select
from typing import BinaryIO

from twdissect.wireshark.session import WiresharkSession

POLLING_SECONDS = 0.0002  # in which Wireshark, reading a file, comes to its next frame


def serve(session: WiresharkSession) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # after Ctrl-C, tshark still dissects what it has captured
    with tempfile.TemporaryDirectory(prefix="twdissect-") as folder:
        os.mkfifo(path := Path(folder, "requests"))
        _send(bytes(path))
        requests = path.open("rb")
    with requests:
        for answer in answers(_lines(requests), session):
            _send(answer)


def _lines(requests: BinaryIO) -> Iterator[bytes]:
    """Waking from a blocked read takes longer than most answers, so it first polls for a moment."""
    while True:
        deadline = time.monotonic() + POLLING_SECONDS
        while not select([requests], [], [], 0)[0] and time.monotonic() < deadline:
            os.sched_yield()
        yield requests.readline()


def answers(requests: Iterable[bytes], session: WiresharkSession) -> Iterator[bytes]:
    """Until a line is no request. The plugin ends with an empty line."""
    parts: list[bytes] = []
    for line in requests:
        match line.split():
            case [b"new", number, seconds, length, sport, dport, digits]:
                data, parts = unhexlify(b"".join([*parts, digits])), []
                yield session.first_visit(
                    int(number), float(seconds), int(length), (int(sport), int(dport)), data
                )
            case [b"part", digits]:
                parts.append(digits)
                yield b""
            case [b"old", number]:
                yield session.later_visit(int(number))
            case [b"only", *names]:
                session.limit_to([name.decode() for name in names])
                yield b""
            case _:
                return


def _send(answer: bytes) -> None:
    sys.stdout.buffer.write(b"\x01%d\n%b" % (len(answer), answer))
    sys.stdout.buffer.flush()
