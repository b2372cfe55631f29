"""Sorts the datagrams between two endpoints into connections, and settles each one's dialect.

A handshake settles it at once. Without one, a few datagrams are held back until one dialect fits
them better than the others. Packets that stop fitting reopen the question.
"""

from collections.abc import Sequence

from twdissect.capture.records import Datagram
from twdissect.dissector.flow import Context
from twdissect.model import Packet, note
from twdissect.teeworlds import browsing
from twdissect.teeworlds.detection import (
    USUAL_PORTS,
    Candidate,
    Fit,
    Parsers,
    Tally,
    candidates,
    direction,
    fit_of,
    is_answer,
    is_opening,
)
from twdissect.teeworlds.layers.headers import ConnlessHeader, connless_header
from twdissect.teeworlds.layers.kinds import V07
from twdissect.teeworlds.state.connection import Connection

MAX_HELD = 8
MISFITS_TO_SWITCH = 4  # in a row, each exact in another dialect, to overturn a handshake
PACKETS_OF_A_GAME = 4  # with chunks; fewer could be a flood's


class GameFlow:
    __slots__ = ("attempt", "connection", "context", "held", "misfits", "parsers", "tally")

    def __init__(self, context: Context) -> None:
        self.context = context
        self.parsers = context.shared(Parsers)
        self.connection: Connection | None = None
        self.attempt: Connection | None = None  # a new handshake from the same port, not yet accepted
        self.tally: Tally | None = None
        self.held: int | None = None
        self.misfits = 0

    @property
    def is_game(self) -> bool:
        connection = self.connection
        return connection is not None and connection.played >= PACKETS_OF_A_GAME and not connection.is_closed

    def feed(self, datagram: Datagram, forward: bool) -> Sequence[Packet]:
        connection = self.connection
        if connection and connection.is_settled:
            packet = connection.parser.parse(datagram)
            has_chunks = packet.messages and packet.messages[0].vital is not None
            if has_chunks and not packet.notes and "connless" not in packet.header["flags"]:
                self.misfits = 0
                return (connection.follow(packet, forward),)
        layer = connless_header(datagram.payload)
        if layer and (packets := self._connless(datagram, forward, layer)):
            return packets
        if connection and not (connection.conversation.is_browsing and connection.parser.dialect != V07):
            return self._unusual(connection, datagram, forward)
        return self._detect(datagram, forward)

    def release(self) -> Sequence[Packet]:
        tally, self.tally, self.held = self.tally, None, None
        if tally is None:
            return ()
        first, first_is_forward = tally.datagrams[0]
        verdict = tally.verdict(self._server_dialects(first))
        needed = self._fit_needed(first)
        is_chance = needed > Fit.HEADER and verdict.best_fit < Fit.EXACT and not verdict.is_mostly_framed
        if verdict.best_fit < needed or is_chance:
            for datagram, _ in tally.datagrams:
                self.context.not_a_game(datagram, "UDP")
            return ()
        client_is_forward = verdict.client_is_forward
        if client_is_forward is None:
            client_is_forward = self.context.is_sent_to_server(first, USUAL_PORTS) == first_is_forward
        evidence = "the only dialect in which its first packets parse exactly"
        if verdict.rivals or verdict.best_fit < Fit.EXACT:
            evidence = "the best fit for its first packets"
        connection = self.connection = self._connect(verdict.dialect, client_is_forward, evidence)
        connection.is_settled = verdict.client_is_forward is not None and not verdict.rivals
        packets = [connection.dissect(datagram, forward) for datagram, forward in tally.datagrams]
        if verdict.rivals:
            text = f"this fits {' and '.join(verdict.rivals)} as well as {verdict.dialect}; --as chooses"
            packets[0].notes.append(note("ambiguous-dialect", text))
        return packets

    finish = release

    def _detect(self, datagram: Datagram, forward: bool) -> Sequence[Packet]:
        found = self._candidates(datagram, thorough=False)
        if opening := _opening(found):
            earlier = self.release()
            self.connection = self._connect(opening.dialect, forward)
            return [*earlier, self.connection.take(opening, forward)]
        if self._fit_needed(datagram) < Fit.LOOSE:
            found = self._candidates(datagram, thorough=True)
        if self.tally is None:
            if not any(each.fit >= min(Fit.FRAMING, self._fit_needed(datagram)) for each in found.values()):
                self.context.not_a_game(datagram, "UDP")
                return ()
            self.tally, self.held = Tally(), datagram.frame
        self.tally.add(datagram, forward, found)
        verdict = self.tally.verdict(set())
        is_clear = (
            verdict.best_fit is Fit.EXACT and not verdict.rivals and verdict.client_is_forward is not None
        )
        return self.release() if is_clear or len(self.tally.datagrams) >= MAX_HELD else ()

    def _unusual(self, connection: Connection, datagram: Datagram, forward: bool) -> Sequence[Packet]:
        """Control messages, damage, and whatever comes before the dialect and the direction are sure."""
        found = self._candidates(datagram, thorough=False)
        if opening := _opening(found):
            return (self._reopen(connection, opening.dialect, forward).take(opening, forward),)
        exact = {dialect: each.packet for dialect, each in found.items() if each.fit is Fit.EXACT}
        joining = self.attempt or connection
        answers = [
            name for name, each in exact.items() if is_answer(each) and _is_same_family(name, joining.dialect)
        ]
        if answers and forward != joining.client_is_forward:
            joining.speak(answers[0])
            packet = joining.dissect(datagram, forward)
            if joining.is_accepted:
                self.connection, self.attempt = joining, None
            return (packet,)
        if exact and connection.dialect not in exact:
            return (self._misfit(connection, datagram, forward, next(iter(exact))),)
        if not connection.is_settled and (own := exact.get(connection.dialect)) and (way := direction(own)):
            connection.client_is_forward = (way == "to_server") == forward
            connection.is_settled = len(exact) == 1
        return (connection.dissect(datagram, forward),)

    def _reopen(self, connection: Connection, dialect: str, forward: bool) -> Connection:
        """The connection that a handshake's request belongs to. A running game lasts until it is accepted."""
        if connection.played and not connection.is_closed:
            if not (self.attempt and _is_same_family(dialect, self.attempt.dialect)):
                self.attempt = self._connect(dialect, forward)
            return self.attempt
        is_retry = _is_same_family(dialect, connection.dialect) and forward == connection.client_is_forward
        if connection.is_closed or not is_retry:
            connection = self.connection = self._connect(dialect, forward)
        return connection

    def _misfit(self, connection: Connection, datagram: Datagram, forward: bool, other: str) -> Packet:
        """A packet that is exact in another dialect, and not in the connection's."""
        is_from_server = forward != connection.client_is_forward
        if (
            connection.handshake.is_waiting
            and is_from_server
            and not _is_same_family(other, connection.dialect)
        ):
            packet = connection.dissect(datagram, forward, other)
            connection.handshake.version_mismatch(packet, f"the server answers in {other}")
            return packet
        if fit_of(connection.parser.parse(datagram)) < Fit.LOOSE:
            self.misfits += 1
            if self.misfits >= MISFITS_TO_SWITCH or not connection.is_proven:
                self.misfits = 0
                connection.speak(other)
                connection.conversation.evidence = f"the dialect that fits from frame {datagram.frame} on"
        return connection.dissect(datagram, forward)

    def _connless(self, datagram: Datagram, forward: bool, layer: type[ConnlessHeader]) -> Sequence[Packet]:
        forced = self.context.settings.dialect
        spoken = (
            {self.connection.conversation.dialect} if self.connection else self._server_dialects(datagram)
        )
        known = browsing.known_dialect(layer, forced, spoken)
        dialect = known or layer.dialect_name
        connection = self.connection or self._connect(dialect, forward, browsing.evidence(layer, known))
        packet = self.parsers[dialect].parse_connless(datagram, layer)
        if connection is not self.connection:
            if not browsing.is_tagged(packet) and self._fit_needed(datagram) > Fit.HEADER:
                return ()
            way = direction(packet)
            is_request = way == "to_server" if way else self.context.is_sent_to_server(datagram, USUAL_PORTS)
            connection.client_is_forward = is_request == forward
            if self.tally is None:
                self.connection = connection
        if connection.conversation.is_browsing and not forced:
            browsing.refine_dialect(packet, connection.conversation, is_open=known is None)
        return (connection.follow_connless(packet, forward),)

    def _candidates(self, datagram: Datagram, thorough: bool) -> dict[str, Candidate]:
        forced = self.context.settings.dialect
        if forced is None:
            return candidates(datagram, self.parsers, thorough)
        packet = self.parsers[forced].parse(datagram)
        return {forced: Candidate(max(Fit.HEADER, fit_of(packet)), packet)}

    def _connect(
        self, dialect: str, client_is_forward: bool, evidence: str = "the layout of the client's request"
    ) -> Connection:
        evidence = "--as" if self.context.settings.dialect else evidence
        return Connection(self.context, self.parsers, dialect, client_is_forward, evidence)

    def _server_dialects(self, datagram: Datagram) -> set[str]:
        servers = self.context.servers
        return (
            servers.get((datagram.dst, datagram.dport))
            or servers.get((datagram.src, datagram.sport))
            or set()
        )

    def _fit_needed(self, datagram: Datagram) -> Fit:
        """The more there is to say that this is the game, the less its bytes have to."""
        settings = self.context.settings
        if settings.dialect or datagram.src is None:
            return Fit.HEADER
        is_likely = settings.ports or datagram.sport in USUAL_PORTS or datagram.dport in USUAL_PORTS
        return Fit.FRAMING if is_likely or self._server_dialects(datagram) else Fit.LOOSE


def _is_same_family(one: str, other: str) -> bool:
    return (one == V07) == (other == V07)


def _opening(found: dict[str, Candidate]) -> Packet | None:
    for fit, packet in found.values():
        if fit is Fit.EXACT and is_opening(packet):
            return packet
    return None
