"""Sorts the segments between two endpoints into connections, and tells Metin2's from other TCP.

The server's greeting settles it within a few bytes. Until then segments are held back; other
traffic is only counted from then on, and never causes the opcode tables to be imported.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from twdissect.capture.records import Datagram, Segment
from twdissect.capture.tcp import SYN, Piece, TcpStream
from twdissect.flows import Context
from twdissect.metin2 import AUTH_PORT, DATABASE_PORT, GAME, GAME_PORT
from twdissect.metin2.greeting import (
    NEWER_GREETING,
    is_greeting,
    may_become_greeting,
    may_precede_greeting,
    opening,
)
from twdissect.model import Packet

if TYPE_CHECKING:
    from twdissect.metin2.connection import Connection

__all__ = ["GameFlow", "is_greeting"]

USUAL_PORTS = (AUTH_PORT, GAME_PORT, DATABASE_PORT)
MAX_BYTES_BEFORE_GREETING = 8192  # that wait behind a hole
MAX_HELD_BYTES = 64 * 1024 * 1024  # by all connections together, behind holes and in unfinished packets
HELD_BYTES_ALWAYS_ALLOWED = 8192  # to each, so that a flood costs an ordinary connection nothing

_HELD = f"{GAME} held bytes"


class GameFlow:
    __slots__ = (
        "client_is_forward", "connection", "context", "held", "held_bytes", "hole_frame", "is_game", "latest",
        "pieces", "segments", "stream",
    )  # fmt: skip

    def __init__(self, context: Context) -> None:
        self.context = context
        self.held_bytes = 0
        self._begin()

    def _begin(self) -> None:
        self.stream: TcpStream | None = TcpStream()  # None once it is known to be something else
        self.connection: Connection | None = None
        self.client_is_forward = True
        self.pieces: list[Piece] = []  # these three only until the verdict
        self.segments = 0
        self.latest: Segment | None = None
        self.held: int | None = None
        self.hole_frame: int | None = None
        self.is_game = False

    def feed(self, datagram: Datagram, forward: bool) -> Sequence[Packet]:
        if not isinstance(datagram, Segment):
            from twdissect.metin2.pasted import dissect_bare

            return dissect_bare(datagram, self.context)
        stream, connection = self.stream, self.connection
        if datagram.flags & SYN and (stream is None or stream.restarts(datagram, forward)):
            earlier = self.finish()
            self._begin()
            return [*earlier, *self.feed(datagram, forward)]
        if stream is None:
            self.context.not_a_game(datagram, "TCP")
            return ()
        pieces = stream.feed(datagram, forward)
        if connection is None:
            self.segments, self.latest = self.segments + 1, datagram
            self.pieces += pieces
            if stream.held_bytes > MAX_BYTES_BEFORE_GREETING:
                self.pieces += stream.flush()
            pieces = self._detect(stream, is_final=stream.closed)
            if (connection := self.connection) is None:
                return ()
        packets = self._read(connection, pieces)
        if stream.closed:
            return packets + self._close(connection, stream)
        held_bytes = stream.held_bytes
        self.hole_frame = (self.hole_frame or datagram.frame) if held_bytes else None
        if held_bytes or self.held_bytes or connection.held_bytes:
            packets += self._keep_within_bounds(connection, stream)
        held = connection.held_frame
        self.held = held if self.hole_frame is None else min(held or self.hole_frame, self.hole_frame)
        return packets

    def release(self) -> Sequence[Packet]:
        self.held = self.hole_frame = None
        return self.connection.release() if self.connection else ()

    def finish(self) -> Sequence[Packet]:
        stream = self.stream
        if stream is None:
            return ()
        pieces = stream.flush()
        if self.connection is None:
            self.pieces += pieces
            pieces = self._detect(stream, is_final=True)
        if self.connection is None:
            return ()
        return self._read(self.connection, pieces) + self._close(self.connection, stream)

    def _read(self, connection: "Connection", pieces: list[Piece]) -> list[Packet]:
        packets = []
        for piece in pieces:
            is_from_client = piece.forward == self.client_is_forward
            packets += connection.feed(piece.segment, is_from_client, piece.data, piece.missing)
        return packets

    def _close(self, connection: "Connection", stream: TcpStream) -> list[Packet]:
        ending = stream.ending and (stream.ending[0], stream.ending[1] == self.client_is_forward)
        packets = self._read(connection, stream.flush()) + connection.finish(ending)
        self.held, self.is_game = None, False
        self._account(0)
        return packets

    def _account(self, held_bytes: int) -> int:
        total: int = self.context.shared.get(_HELD, 0) + held_bytes - self.held_bytes
        self.context.shared[_HELD], self.held_bytes = total, held_bytes
        return total

    def _keep_within_bounds(self, connection: "Connection", stream: TcpStream) -> list[Packet]:
        total = self._account(stream.held_bytes + connection.held_bytes)
        if total <= MAX_HELD_BYTES or self.held_bytes <= HELD_BYTES_ALWAYS_ALLOWED:
            return []
        packets = self._read(connection, stream.flush())
        if connection.held_bytes > HELD_BYTES_ALWAYS_ALLOWED:
            packets += connection.shed()
        self.hole_frame = None
        self._account(connection.held_bytes)
        return packets

    def _detect(self, stream: TcpStream, is_final: bool) -> list[Piece]:
        """Start the connection if this is one, and return the pieces that were held back for it."""
        pieces, forced = self.pieces, self.context.settings.dialect
        if not pieces:
            if is_final:
                self._reject()
            return []
        starts = {forward: opening(pieces, forward) for forward in (True, False)}
        servers = [forward for forward in starts if forward != stream.opener and forced in (None, GAME)]
        greeter = next((forward for forward in servers if is_greeting(starts[forward])), None)
        has_gap = any(piece.missing for piece in pieces)
        if greeter is not None:
            connection = self._connect(GAME, "the server's greeting", not greeter)
            connection.start_with_greeting(starts[greeter].startswith(NEWER_GREETING))
        elif not (is_final or has_gap) and any(
            may_become_greeting(starts[forward]) and may_precede_greeting(starts[not forward])
            for forward in servers
        ):
            self.held = self.held or pieces[0].segment.frame
            return []
        elif forced or ((has_gap or stream.opener is None) and self._has_known_server(pieces[0].segment)):
            self._connect_without_greeting(stream, pieces[0], forced)
        else:
            self._reject()
            return []
        return pieces

    def _has_known_server(self, segment: Segment) -> bool:
        ends = (segment.src, segment.sport), (segment.dst, segment.dport)
        return any(GAME in self.context.servers.get(end, ()) for end in ends)

    def _connect_without_greeting(self, stream: TcpStream, first: Piece, forced: str | None) -> None:
        client_is_forward = stream.opener
        if client_is_forward is None:
            client_is_forward = self.context.is_sent_to_server(first.segment, USUAL_PORTS) == first.forward
        evidence = "--as" if forced else "its server's greeting on another connection"
        connection = self._connect(forced or GAME, evidence, client_is_forward)
        if stream.opener is None:
            connection.start_midstream()
        elif not forced:
            connection.start_with_greeting()

    def _connect(self, dialect: str, evidence: str, client_is_forward: bool) -> "Connection":
        from twdissect.metin2.connection import Connection

        first = self.pieces[0]
        segment, is_to_server = first.segment, first.forward == client_is_forward
        server = (segment.dst, segment.dport) if is_to_server else (segment.src, segment.sport)
        self.context.saw_server(server, dialect)
        self.connection = Connection(self.context, dialect, evidence, self.context.numbers.__next__)
        self.client_is_forward, self.is_game = client_is_forward, True
        self.pieces, self.latest = [], None
        return self.connection

    def _reject(self) -> None:
        if self.latest:
            for _ in range(self.segments):
                self.context.not_a_game(self.latest, "TCP")
        self.stream, self.pieces, self.latest, self.held = None, [], None, None
