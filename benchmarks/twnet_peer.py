"""Parses a 0.7 capture with twnet_parser, the Python peer. It prints nothing and opens no snapshot."""

import sys
from pathlib import Path

from twnet_parser.packet import parse7  # type: ignore[import-untyped]

from benchmarks.records import PORTS, PORTS_OFFSET, records

PAYLOAD_OFFSET = PORTS_OFFSET + 8

for _, _, frame in records(Path(sys.argv[1])):
    source, destination = PORTS.unpack_from(frame, PORTS_OFFSET)
    parse7(frame[PAYLOAD_OFFSET:], ignore_errors=True, we_are_a_client=source < destination)
