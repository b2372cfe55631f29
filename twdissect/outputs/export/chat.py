"""`export chat`: the transcript, as CSV.

A line is seen once on its way to the server, and once for each client that is sent it. No client
is sent a line twice, resends aside, so a second sighting on one connection is a second line.
"""

import re
from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from itertools import islice
from operator import attrgetter
from typing import TextIO

from cachetools import FIFOCache
from msgspec import Struct, field

from twdissect.engine.world import WHISPER, ChatLine
from twdissect.model.records import Packet
from twdissect.outputs.export.base import Export, FollowedConnection, Warn, clock
from twdissect.outputs.export.csv_cells import text_cell, time_cell

COPY_SECONDS = 10.0  # between the copies of a line, and how long a row waits for its echo
RESEND_SECONDS = 120.0  # the same for a copy that was lost at first; DDNet resends for 100
JOIN_SECONDS = 0.25  # a capture that starts mid-game meets its connections one after the other
ECHO_SECONDS = 1.0  # a line that was sent so long before a client joined may still reach it
MAX_RECENT = 4096
MAX_LOOK_BACK = 128  # among lines of one text, behind where a connection's last search ended
COMPARED_LENGTH = 120  # servers cut long lines, some at 128 characters

_BLANKS = re.compile(r"[\s\x00-\x1f]+")  # servers trim these, or turn them into spaces


class _Row(Struct, eq=False):
    line: ChatLine
    key: str  # the text, as it is compared
    time: float | None
    first_seen: float
    first_relayed: float | None = None  # from the server
    recipients: set[int] = field(default_factory=set)  # connections


class ChatExport(Export):
    header = "time,player,channel,message\n"

    def __init__(self, stream: TextIO, warn: Warn) -> None:
        super().__init__(stream, warn)
        self._transcript = _Transcript()

    def add(self, packet: Packet, connection: FollowedConnection, is_shown: bool) -> None:
        for line in connection.world.chat(packet) if is_shown else ():
            self._transcript.add(line, packet, connection.since)
        if self._transcript.unwritten:
            self.stream.writelines(self._transcript.take_rows(clock(packet)))

    def finish(self, is_complete: bool) -> None:
        super().finish(is_complete)
        self.stream.writelines(map(_csv_line, self._transcript.unwritten))


class _SameText:
    """The recent rows with one text. Each connection's search goes on near where its last one ended."""

    def __init__(self) -> None:
        self.rows: deque[_Row] = deque()
        self.forgotten = 0  # rows before those
        self.searched: FIFOCache[int, int] = FIFOCache(MAX_RECENT)  # how many rows, by connection

    def original_of(self, line: ChatLine, connection: int, now: float, joined: float) -> _Row | None:
        """The first row of which this line from the server is a copy."""
        searched = self.searched.pop(connection, 0)
        before_join = bisect_left(self.rows, joined - ECHO_SECONDS, key=attrgetter("first_seen"))
        position = max(before_join, searched - MAX_LOOK_BACK - self.forgotten)
        found = None
        for row in islice(self.rows, position, None):
            position += 1
            if connection not in row.recipients and _is_copy(line, row, now, joined):
                found = row
                break
        searched = max(searched, self.forgotten + position)
        if searched > MAX_LOOK_BACK:
            self.searched[connection] = searched
        return found


class _Transcript:
    def __init__(self) -> None:
        self.unwritten: deque[_Row] = deque()
        self.recent: deque[_Row] = deque()
        self.by_key: dict[str, _SameText] = {}

    def add(self, line: ChatLine, packet: Packet, joined: float) -> None:
        now = clock(packet)
        self._forget(now)
        key = _BLANKS.sub(" ", line.text).strip()[:COMPARED_LENGTH]
        alike = self.by_key.setdefault(key, _SameText())
        is_relayed = packet.direction == "to_client"
        row = alike.original_of(line, packet.connection, now, joined) if is_relayed else None
        if row is None:
            row = _Row(line, key, packet.time, now)
            for queue in (alike.rows, self.recent, self.unwritten):
                queue.append(row)
        if is_relayed:
            _merge_copy(row, line, packet.connection, now)

    def take_rows(self, now: float) -> Iterator[str]:
        unwritten = self.unwritten
        while unwritten and (
            unwritten[0].recipients
            or abs(now - unwritten[0].first_seen) > COPY_SECONDS
            or len(unwritten) > MAX_RECENT
        ):
            yield _csv_line(unwritten.popleft())

    def _forget(self, now: float) -> None:
        recent = self.recent
        while recent and (len(recent) >= MAX_RECENT or abs(now - recent[0].first_seen) > RESEND_SECONDS):
            key = recent.popleft().key
            alike = self.by_key[key]
            alike.rows.popleft()
            alike.forgotten += 1
            if not alike.rows:
                del self.by_key[key]


def _merge_copy(row: _Row, line: ChatLine, connection: int, now: float) -> None:
    """The server's wording replaces the client's, and each sighting fills in what the others lack."""
    better, other = (row.line, line) if row.recipients else (line, row.line)
    better.player, better.to = better.player or other.player, better.to or other.to
    row.line = better
    if not row.recipients:
        row.first_relayed = now
    row.recipients.add(connection)


def _is_copy(line: ChatLine, row: _Row, now: float, joined: float) -> bool:
    earlier = row.line
    if not _is_same_server(line, earlier) or _differ(line.to, earlier.to):
        return False
    if row.first_relayed is None:  # so this would be its echo, for which the server may pick another channel
        is_from_server = not line.player and line.player_id is None and line.channel != earlier.channel
        if is_from_server or (line.channel == WHISPER) != (earlier.channel == WHISPER):
            return False
        if line.player_id is not None and line.player_id == earlier.player_id:  # even if renamed meanwhile
            return True
    elif (
        line.channel != earlier.channel
        or row.first_relayed < joined - JOIN_SECONDS
        or abs(now - row.first_relayed) > (RESEND_SECONDS if line.is_resent else COPY_SECONDS)
    ):
        return False
    if line.player and earlier.player:  # before ids, which a server may number anew for each client
        return line.player == earlier.player
    return line.player_id == earlier.player_id or None in (line.player_id, earlier.player_id)


def _is_same_server(one: ChatLine, other: ChatLine) -> bool:
    """An IPv4 and an IPv6 address with one port are taken for one server."""
    (address, port), (other_address, other_port) = one.server, other.server
    is_dual_stack = (":" in (address or "")) != (":" in (other_address or ""))
    return port == other_port and (address == other_address or is_dual_stack)


def _differ(one: str, other: str) -> bool:
    return bool(one and other) and one.casefold() != other.casefold()


def _csv_line(row: _Row) -> str:
    line = row.line
    player = line.player or ("" if line.player_id is None else f"#{line.player_id}")
    channel = f"{line.channel} to {line.to}" if line.to else line.channel
    return f"{time_cell(row.time)},{text_cell(player)},{text_cell(channel)},{text_cell(line.text)}\n"
