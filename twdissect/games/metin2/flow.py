"""Sorts the segments between two endpoints into connections, and tells Metin2's from other TCP.

The server's greeting settles it within a few bytes. Until then segments are held back; other
traffic is only counted from then on, and never causes the opcode tables to be imported.
"""

from collections.abc import Sequence
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Final

from twdissect.capture.net.tcp import ACK, FIN, RST, SYN, Piece, TcpStream, sliced
from twdissect.capture.records import Datagram, IcmpError, Segment
from twdissect.engine.flow import Context, Flow
from twdissect.games.metin2 import AUTH_PORT, BETWEEN_CORES, DATABASE, DATABASE_PORT, GAME, GAME_PORT, WIDE
from twdissect.games.metin2.detection import Greeting, greeting_of, may_open, spoken_dialect
from twdissect.games.metin2.link_detection import is_login, is_lone_setup, link_of
from twdissect.games.metin2.session.attempt import Attempt, attempt_of
from twdissect.model.records import Packet

if TYPE_CHECKING:
    from twdissect.games.metin2.connection import TcpConnection

USUAL_PORTS: Final = (AUTH_PORT, GAME_PORT, DATABASE_PORT)
MAX_BYTES_BEFORE_GREETING: Final = 8192  # that wait behind a hole
ORIENTING_BYTES: Final = 8192  # that tell the client from the server, if the capture lacks the start
MAX_PIECES: Final = 512  # that are held back for detection
BYTES_PER_PIECE: Final = 300  # that a held segment takes beside its payload
SLICE_BYTES = 65_535  # are decoded at a time, since each may be a message
MAX_MESSAGES_AT_ONCE = 65_536  # from behind a hole that is given up


class Metin2Flow(Flow):
    def __init__(self, context: Context) -> None:
        self.context: Context = context
        self._begin()

    def _begin(self) -> None:
        self.stream: TcpStream | None = TcpStream()  # None once it is known to be something else
        self.connection: TcpConnection | None = None
        self.attempt: Attempt | None = None  # until the first byte, if the server may be Metin2's
        self.pieces: list[Piece] = []  # these three only until detection is over
        self.segments: int = 0
        self.latest: Segment | None = None
        self.held_frame: int | None = None
        self.hole_frame: int | None = None
        self.is_open: bool = False  # it is Metin2, and not closed
        self.is_orienting: bool = False  # it is forced to be Metin2, but which side is the client is open
        self.lacks_start: bool = False  # and was rejected, so its server may still become known

    @property
    def held(self) -> int | None:
        return self.held_frame

    @property
    def is_game(self) -> bool:
        return self.is_open

    @property
    def state_bytes(self) -> int:
        size = _size_of(self.pieces) + BYTES_PER_PIECE * len(self.pieces)
        if self.stream:
            size += self.stream.held_bytes
        return size + self.connection.state_bytes() if self.connection else size

    def mark_forgotten(self, quiet: float) -> None:
        if owner := self.connection or self.attempt:
            owner.conversation.forgotten_after = quiet

    def feed(self, datagram: Datagram, forward: bool) -> Sequence[Packet]:
        assert isinstance(datagram, Segment)
        stream, connection = self.stream, self.connection
        if stream is None:
            starts_anew = bool(datagram.flags & SYN) or (
                self.lacks_start and bool(self._known_dialect(datagram) or link_of(datagram.payload))
            )
        else:
            starts_anew = bool(datagram.flags & SYN or stream.closed) and stream.restarts(datagram, forward)
        if starts_anew:
            earlier = self.finish()
            self._begin()
            return [*earlier, *self.feed(datagram, forward)]
        if stream is None:
            self.context.not_a_game(datagram)
            if datagram.flags & FIN:  # in a traffic log no SYN announces the next stream
                self._begin()
            return ()
        pieces = stream.feed(datagram, forward)
        has_hole = stream.has_hole
        if connection and not (pieces or has_hole or self.hole_frame or datagram.flags & (FIN | RST)):
            return ()  # a bare acknowledgement
        self.hole_frame = (self.hole_frame or datagram.frame) if has_hole else None
        if connection is None:
            if failed := self._follow_attempt(datagram, stream, pieces):
                return failed
            if self.attempt and self.attempt.conversation.number:
                return ()  # the last acknowledgement
            self.pieces += pieces
            if stream.held_bytes > MAX_BYTES_BEFORE_GREETING:
                self.pieces += stream.flush()
            pieces = self._detect(stream, is_final=stream.closed)
            if (connection := self.connection) is None:
                return ()
        if _size_of(pieces) > SLICE_BYTES:
            held = min([self.held_frame or datagram.frame] + [each.segment.frame for each in pieces])
            self.held_frame = held
            *slices, last = list(sliced(pieces, SLICE_BYTES))
            self.context.backlog += [partial(self._read_slice, connection, each, held) for each in slices]
            self.context.backlog.append(partial(self._deliver, connection, stream, datagram, [last]))
            return ()
        return self._deliver(connection, stream, datagram, pieces)

    def _follow_attempt(self, segment: Segment, stream: TcpStream, pieces: list[Piece]) -> list[Packet]:
        """A packet for the SYN, if the connection closes before its first byte."""
        if not self.segments and segment.flags & (SYN | ACK) == SYN:
            self.attempt = attempt_of(self.context, segment)
            self.held_frame = segment.frame if self.attempt else None
        self.segments, self.latest = self.segments + 1, segment
        if self.attempt and (pieces or stream.has_hole):
            self.attempt = self.held_frame = None
        elif self.attempt and not self.attempt.conversation.number:
            self.attempt.see(segment)
            return self._report(self.attempt) if stream.closed else []
        return []

    def _read_slice(self, connection: "TcpConnection", piece: Piece, held: int) -> list[Packet]:
        self.held_frame = held
        return connection.feed(piece)

    def _deliver(
        self, connection: "TcpConnection", stream: TcpStream, datagram: Segment, pieces: list[Piece]
    ) -> list[Packet]:
        packets = connection.feed(pieces[0]) if len(pieces) == 1 else self._read(connection, pieces)
        if datagram.flags & (FIN | RST):
            connection.conversation.last_time = datagram.time
        if stream.closed:
            return packets + self._close(connection, stream)
        held = connection.held_frame()
        self.held_frame = held if self.hole_frame is None else min(held or self.hole_frame, self.hole_frame)
        return packets

    def take_icmp_error(self, error: IcmpError, forward: bool) -> bool:
        if self.connection:
            self.connection.conversation.record_icmp_error(error, forward == self.connection.client.forward)
        elif self.attempt:
            self.attempt.conversation.record_icmp_error(error, error.dport == self.attempt.syn.dport)
        return bool(self.connection or self.attempt)

    def _report(self, attempt: Attempt) -> list[Packet]:
        self.held_frame = None
        return [] if attempt.conversation.number else attempt.report(self.context.now)

    def preview(self, frame: int) -> Sequence[Packet] | None:
        return self.connection.preview(frame) if self.connection and self.hole_frame is None else None

    def release(self) -> Sequence[Packet]:
        pieces = self._detect(self.stream, is_final=True) if self.stream and self.is_orienting else []
        self.held_frame = self.hole_frame = None
        return self._read(self.connection, pieces) + self.connection.release() if self.connection else ()

    def forget(self) -> Sequence[Packet]:
        """Gives up the holes, and then the packets that are not whole."""
        if self.stream is None or self.attempt:
            return ()
        packets = self._flush(self.stream)
        self.held_frame = self.hole_frame = None
        return packets + self.connection.forget() if self.connection else ()

    def finish(self) -> Sequence[Packet]:
        stream = self.stream
        if stream is None:
            return ()
        if self.attempt and ((failed := self._report(self.attempt)) or self.attempt.conversation.number):
            return failed
        if self.connection and not (self.is_open or self.hole_frame):
            return ()
        packets = self._flush(stream)
        return packets + self._close(self.connection, stream) if self.connection else ()

    def _flush(self, stream: TcpStream) -> list[Packet]:
        pieces = stream.flush()
        if self.connection is None:
            self.pieces += pieces
            pieces = self._detect(stream, is_final=True)
        return self._read(self.connection, pieces) if self.connection else []

    def _read(self, connection: "TcpConnection", pieces: list[Piece]) -> list[Packet]:
        packets: list[Packet] = []
        messages = skipped = 0
        for piece in sliced(pieces, SLICE_BYTES):
            if messages > MAX_MESSAGES_AT_ONCE:
                skipped += len(piece.data)
                piece = Piece(piece.segment, piece.forward, piece.missing + len(piece.data) + piece.cut, b"")
            found = connection.feed(piece)
            messages += sum(len(packet.messages) for packet in found)
            packets += found
        if skipped:
            self.context.counters.warn(
                f"connection {connection.conversation.number}: {skipped:,} bytes behind a gap are skipped, "
                f"as the limit is {MAX_MESSAGES_AT_ONCE:,} messages"
            )
        return sorted(packets, key=attrgetter("frame"))

    def _close(self, connection: "TcpConnection", stream: TcpStream) -> list[Packet]:
        packets = self._read(connection, stream.flush()) + connection.finish(stream.close is not None)
        if self.is_open and self.context.on_connection:  # else no output will ask for a verdict
            connection.judge(stream)
        self.held_frame, self.is_open = None, False
        return packets

    def _detect(self, stream: TcpStream, is_final: bool) -> list[Piece]:
        """Start the connection if this is one, and return the pieces that were held back for it."""
        pieces, forced = self.pieces, self.context.settings.dialect
        if not pieces:
            if is_final:
                self._reject()
            return []
        first = pieces[0]
        if not forced and is_lone_setup(first.data):
            if len(pieces) == 1 and not is_final:
                self.held_frame = first.segment.frame
                return []
            link = BETWEEN_CORES if is_login(pieces[-1].data) else None
        else:
            link = None if forced else link_of(first.data)
        if link:
            client_is_forward = first.forward if link == DATABASE or stream.opener is None else stream.opener
            connection = self._connect(link, "a game core's packets", client_is_forward)
            if stream.opener is None:  # the other direction may start inside a packet
                connection.start_midstream()
            return pieces
        if not (forced or may_open(pieces[0]) or self._known_dialect(pieces[0].segment)):
            self.lacks_start = stream.opener is None or is_lone_setup(first.data)
            self._reject()
            return []
        servers = [side for side in (True, False) if side != stream.opener and forced in (None, GAME, WIDE)]
        greeting, greeter = max(
            ((greeting_of(pieces, side), side) for side in servers), default=(Greeting.NONE, True)
        )
        if greeting >= Greeting.DAMAGED:
            evidence = "the server's greeting"
            if greeting is Greeting.DAMAGED:
                evidence += ", of which part is lost"
            spoken = WIDE if greeting is Greeting.WIDE else GAME
            self._connect(spoken, evidence, not greeter).keys.start_with_greeting()
            return pieces
        known = self._known_dialect(pieces[0].segment)
        self.is_orienting = bool(forced) and stream.opener is None and not known
        is_short = len(pieces) < MAX_PIECES and _size_of(pieces) < ORIENTING_BYTES
        if not is_final and is_short and (greeting is Greeting.NOT_YET or self.is_orienting):
            self.held_frame = self.held_frame or pieces[0].segment.frame
            return []
        self.lacks_start = stream.opener is None or any(piece.missing or piece.cut for piece in pieces)
        if dialect := forced or (known if self.lacks_start else None):
            self._connect_without_greeting(stream, dialect)
            return pieces
        self._reject()
        return []

    def _known_dialect(self, segment: Datagram) -> str | None:
        """What a server at either end has spoken on another connection."""
        servers = self.context.servers
        spoken = servers.get((segment.src, segment.sport)) or servers.get((segment.dst, segment.dport))
        return spoken_dialect(spoken) if spoken else None

    def _connect_without_greeting(self, stream: TcpStream, dialect: str) -> None:
        forced = self.context.settings.dialect
        evidence = "--as" if forced else "its server's greeting on another connection"
        client_is_forward, first = stream.opener, self.pieces[0]
        if forced and self.is_orienting:
            from twdissect.games.metin2.orientation import is_client_forward

            client_is_forward = is_client_forward(self.context, forced, self.pieces, ORIENTING_BYTES)
            basis = "their ports alone" if client_is_forward is None else "how they parse"
            evidence += f"; the sides by {basis}"
        if client_is_forward is None:
            client_is_forward = self.context.is_sent_to_server(first.segment, USUAL_PORTS) == first.forward
        connection = self._connect(dialect, evidence, client_is_forward)
        if stream.opener is None:
            connection.start_midstream()
        elif dialect in (GAME, WIDE):
            connection.keys.start_with_greeting()

    def _connect(self, dialect: str, evidence: str, client_is_forward: bool) -> "TcpConnection":
        from twdissect.games.metin2.connection import TcpConnection

        first = self.pieces[0]
        segment, is_to_server = first.segment, first.forward == client_is_forward
        server = (segment.dst, segment.dport) if is_to_server else (segment.src, segment.sport)
        self.context.saw_server(server, dialect)
        self.connection = TcpConnection(self.context, dialect, evidence, self.pieces, client_is_forward)
        self.pieces, self.latest, self.is_orienting, self.is_open = [], None, False, True
        return self.connection

    def _reject(self) -> None:
        if self.latest:
            for _ in range(self.segments):
                self.context.not_a_game(self.latest)
        self.stream, self.pieces, self.latest, self.held_frame, self.attempt = None, [], None, None, None


def _size_of(pieces: list[Piece]) -> int:
    return len(pieces[0].data) if len(pieces) == 1 else sum([len(piece.data) for piece in pieces])
