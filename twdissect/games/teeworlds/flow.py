"""Sorts the datagrams between two endpoints into connections, and settles each one's dialect.

A handshake settles it at once. Without one, a few datagrams are held back until one dialect fits
them better than the others. Packets that stop fitting reopen the question.

A packet that has been given out may still gain a snapshot or a note: a delta waits for its base, and a
request for the server's info for its answer. `held` keeps it from being shown until then.
"""

from collections.abc import Sequence

from twdissect.capture.records import BareMessages, BarePayload, Datagram
from twdissect.engine.flow import Context, Flow
from twdissect.games.teeworlds.layers.headers import ConnlessHeader, connless_header
from twdissect.games.teeworlds.layers.kinds import V07
from twdissect.games.teeworlds.parse import pasted, server_browsing
from twdissect.games.teeworlds.parse.detection import (
    USUAL_PORTS,
    DialectEvidence,
    DialectFit,
    TrialParse,
    direction,
    fit_of,
    is_answer,
    is_ban,
    is_opening,
    trial_parses,
)
from twdissect.games.teeworlds.parse.parser import Parsers
from twdissect.games.teeworlds.session.connection import TeeworldsConnection
from twdissect.games.teeworlds.session.handshake import note_version_mismatch
from twdissect.games.teeworlds.session.queries import InfoQueries
from twdissect.model.notes import note
from twdissect.model.records import NOTHING, Packet

MAX_HELD = 8
MAX_HELD_DUPLICATES = 64
OTHER_DIALECT_TO_SWITCH = 4  # in a row, each exact in another dialect, to overturn a handshake
PACKETS_OF_A_GAME = 4  # with chunks; fewer could be a flood's


class TeeworldsFlow(Flow):
    __slots__ = (
        "attempt",
        "bare",
        "connection",
        "context",
        "evidence",
        "held",
        "other_dialect_run",
        "parsers",
        "queries",
    )

    def __init__(self, first: Datagram, context: Context) -> None:
        self.context = context
        self.bare = first if isinstance(first, BarePayload) else None  # then all its datagrams are
        self.parsers = context.shared(Parsers)
        self.connection: TeeworldsConnection | None = None
        self.attempt: TeeworldsConnection | None = (
            None  # a new handshake from the same port, not yet accepted
        )
        self.evidence: DialectEvidence | None = None
        self.queries: InfoQueries | None = None
        self.held: int | None = None
        self.other_dialect_run = 0  # packets in a row that fit only another dialect

    @property
    def is_game(self) -> bool:
        connection = self.connection
        return (
            connection is not None
            and connection.chunk_packets >= PACKETS_OF_A_GAME
            and not connection.is_closed
        )

    @property
    def state_bytes(self) -> int:
        game = self.connection and self.connection.game
        return game.state_bytes if game else 0

    def forget(self) -> Sequence[Packet]:
        game = self.connection and self.connection.game
        if game and game.snapshots:
            game.snapshots.forget()
        return self.release()

    def feed(self, datagram: Datagram, forward: bool) -> Sequence[Packet]:
        connection = self.connection
        if (
            connection is not None
            and connection.is_settled
            and self.bare is None
            and datagram.duplicate_of is None
        ):
            packet = connection.add_ordinary(datagram, forward)
            if packet is not None:
                self.other_dialect_run = 0
                snapshots = connection.game.snapshots if connection.game is not None else None
                if self.held is not None or (snapshots is not None and snapshots.held is not None):
                    self._update_held()
                return (packet,)
        packets = self._feed_unusual(datagram, forward)
        if connection and connection is not self.connection:
            connection.release()
        self._update_held()
        return packets

    def release(self, is_end: bool = False) -> Sequence[Packet]:
        packets = self._decide()
        if self.connection:
            self.connection.release()
        if self.queries:
            self.queries.release(is_end)
        self.held = None
        return packets

    def finish(self) -> Sequence[Packet]:
        packets = self.release(is_end=True)
        if self.connection:
            self.connection.conversation.names = NOTHING  # `stats` keeps the conversation
        return packets

    def _update_held(self) -> None:
        game = self.connection and self.connection.game
        frames = (
            self.evidence.datagrams[0][0].frame if self.evidence else None,
            self.queries.held if self.queries else None,
            game.snapshots.held if game and game.snapshots else None,
        )
        self.held = min(filter(None, frames), default=None)

    def _feed_unusual(self, datagram: Datagram, forward: bool) -> Sequence[Packet]:
        connection = self.connection
        if datagram.duplicate_of is not None:
            return self._duplicate(datagram, forward)
        layer = connless_header(datagram.payload)
        if layer and (packets := self._connless(datagram, forward, layer)):
            return packets
        if connection and not (connection.conversation.is_browsing and connection.parser.dialect != V07):
            return self._recheck(connection, datagram, forward)
        return self._detect(datagram, forward)

    def _suggest_start(self, datagram: Datagram, packet: Packet | None) -> None:
        """Pasted bytes that are no good packet may lack only their headers."""
        if self.bare is None or (packet and fit_of(packet) >= DialectFit.LOOSE):
            return
        if advice := pasted.suggest_start(datagram, self.parsers, self.context.settings.dialect):
            fault = next((each for each in packet.notes if each.severity != "info"), None) if packet else None
            if fault:
                fault.text, fault.finding = (f"{text}. {advice}" for text in (fault.text, fault.finding))
            else:
                self.context.census.warn(f"packet {datagram.frame} has no known header. {advice}")

    def _duplicate(self, datagram: Datagram, forward: bool) -> Sequence[Packet]:
        """It is shown as its first copy was, and so has to wait if that does."""
        connection = self.connection
        if self.evidence:
            self.evidence.duplicates.append((datagram, forward))
            return self._decide() if len(self.evidence.duplicates) > MAX_HELD_DUPLICATES else ()
        if connection is None:
            self.context.not_a_game(datagram)
            return ()
        if layer := connless_header(datagram.payload):
            packet = self.parsers[self._connless_dialect(datagram, layer)[0]].parse(datagram, layer)
        else:
            packet = connection.parser.parse(datagram)
            if fit_of(packet) < DialectFit.LOOSE:  # a request, say, that was answered in another dialect
                trials = self._trial_parses(datagram, thorough=False).values()
                packet = next((each.packet for each in trials if each.fit is DialectFit.EXACT), packet)
        return (connection.add_duplicate(packet, forward, datagram.duplicate_of),)

    def _decide(self) -> Sequence[Packet]:
        """Settles the dialect with the datagrams that were held back for it."""
        evidence, self.evidence = self.evidence, None
        if evidence is None:
            return ()
        first, first_is_forward = evidence.datagrams[0]
        choice = evidence.choose(self._server_dialects(first))
        needed = self._fit_needed(first)
        is_chance = (
            needed > DialectFit.HEADER and choice.best_fit < DialectFit.EXACT and not choice.is_mostly_framed
        )
        if choice.best_fit < needed or is_chance:
            for datagram, _ in evidence.datagrams + evidence.duplicates:
                self.context.not_a_game(datagram)
            return ()
        client_is_forward = choice.client_is_forward
        if client_is_forward is None:
            client_is_forward = self.context.is_sent_to_server(first, USUAL_PORTS) == first_is_forward
        reason = "the only dialect in which its first packets parse exactly"
        if choice.rivals or choice.best_fit < DialectFit.EXACT:
            reason = "the best fit for its first packets"
        connection = self.connection = self._connect(choice.dialect, client_is_forward, reason)
        connection.is_settled = choice.client_is_forward is not None and not choice.rivals
        packets = [_dissect(connection, datagram, forward) for datagram, forward in evidence.datagrams]
        _note_rivals(packets[0], choice.rivals)
        self._suggest_start(first, packets[0])
        for datagram, forward in evidence.duplicates:
            packets += self._duplicate(datagram, forward)
        return packets

    def _detect(self, datagram: Datagram, forward: bool) -> Sequence[Packet]:
        found = self._trial_parses(datagram, thorough=False)
        if opening := _opening(found):
            earlier = self._decide()
            self.connection = self._connect(opening.dialect, forward)
            return [*earlier, self.connection.add(opening, forward)]
        if self._fit_needed(datagram) < DialectFit.LOOSE:
            found = self._trial_parses(datagram, thorough=True)
        if self.evidence is None:
            if not any(
                each.fit >= min(DialectFit.FRAMING, self._fit_needed(datagram)) for each in found.values()
            ):
                self.context.not_a_game(datagram)
                self._suggest_start(datagram, None)
                return ()
            self.evidence = DialectEvidence()
        self.evidence.add(datagram, forward, found)
        choice = self.evidence.choose(set())
        is_clear = (
            choice.best_fit is DialectFit.EXACT and not choice.rivals and choice.client_is_forward is not None
        )
        return self._decide() if is_clear or len(self.evidence.datagrams) >= MAX_HELD else ()

    def _recheck(
        self, connection: TeeworldsConnection, datagram: Datagram, forward: bool
    ) -> Sequence[Packet]:
        """Control messages, damage, and whatever comes before the dialect and the direction are sure."""
        found = self._trial_parses(datagram, thorough=False)
        if opening := _opening(found):
            return (self._reopen(connection, opening.dialect, forward).add(opening, forward),)
        exact = {dialect: each.packet for dialect, each in found.items() if each.fit is DialectFit.EXACT}
        joining = self.attempt or connection
        answers = [
            name for name, each in exact.items() if is_answer(each) and _is_same_family(name, joining.dialect)
        ]
        if answers and (forward != joining.client_is_forward or self.bare):
            joining.switch_dialect(answers[0])
            packet = _dissect(joining, datagram, forward)
            if joining.handshake.is_accepted:
                self.connection, self.attempt = joining, None
            return (packet,)
        if exact and connection.dialect not in exact:
            return (self._other_dialect(connection, datagram, forward, next(iter(exact))),)
        if not connection.is_settled and (own := exact.get(connection.dialect)) and (way := direction(own)):
            connection.client_is_forward = (way == "to_server") == forward
            connection.is_settled = len(exact) == 1
        return (_dissect(connection, datagram, forward),)

    def _reopen(self, connection: TeeworldsConnection, dialect: str, forward: bool) -> TeeworldsConnection:
        """The connection that a handshake's request belongs to. A running game lasts until it is accepted."""
        if connection.chunk_packets and not connection.is_closed:
            if not (self.attempt and _is_same_family(dialect, self.attempt.dialect)):
                self.attempt = self._connect(dialect, forward)
            return self.attempt
        is_retry = _is_same_family(dialect, connection.dialect) and forward == connection.client_is_forward
        if connection.is_closed or not is_retry:
            connection = self.connection = self._connect(dialect, forward)
        return connection

    def _other_dialect(
        self, connection: TeeworldsConnection, datagram: Datagram, forward: bool, other: str
    ) -> Packet:
        """A packet that is exact in another dialect, and not in the connection's."""
        is_from_server = forward != connection.client_is_forward
        if (
            connection.handshake.is_waiting
            and is_from_server
            and not _is_same_family(other, connection.dialect)
        ):
            packet = connection.add(self.parsers[other].parse(datagram), forward)
            if not is_ban(packet):
                note_version_mismatch(packet, f"the server answers in {other}", connection.dialect)
            return packet
        if fit_of(connection.parser.parse(datagram)) < DialectFit.LOOSE:
            self.other_dialect_run += 1
            if self.other_dialect_run >= OTHER_DIALECT_TO_SWITCH or not connection.is_proven:
                self.other_dialect_run = 0
                connection.switch_dialect(other)
                connection.conversation.evidence = f"the dialect that fits from frame {datagram.frame} on"
        return _dissect(connection, datagram, forward)

    def _connless(self, datagram: Datagram, forward: bool, layer: type[ConnlessHeader]) -> Sequence[Packet]:
        dialect, known = self._connless_dialect(datagram, layer)
        connection = self.connection or self._connect(
            dialect, forward, server_browsing.evidence(layer, known)
        )
        packet = self.parsers[dialect].parse(datagram, layer)
        if connection is not self.connection:
            if not server_browsing.is_tagged(packet) and self._fit_needed(datagram) > DialectFit.HEADER:
                return ()
            way = direction(packet)
            is_request = way == "to_server" if way else self.context.is_sent_to_server(datagram, USUAL_PORTS)
            connection.client_is_forward = is_request == forward
            if self.evidence is None:
                self.connection = connection
        if connection.conversation.is_browsing and not self.context.settings.dialect:
            server_browsing.refine_dialect(packet, connection.conversation, is_open=known is None)
        connection.add_connless(packet, forward)
        for message in packet.messages:
            self.queries = self.queries or InfoQueries(self.context, self.bare is not None)
            token = connection.handshake.to_server.value if dialect == V07 else None
            self.queries.add(packet, message, token)
            server_browsing.check_counts(packet, message)
        return (packet,)

    def _connless_dialect(self, datagram: Datagram, layer: type[ConnlessHeader]) -> tuple[str, str | None]:
        """The one to parse with, and the same again if that is no guess."""
        spoken = (
            {self.connection.conversation.dialect} if self.connection else self._server_dialects(datagram)
        )
        known = server_browsing.known_dialect(layer, self.context.settings.dialect, spoken)
        return known or layer.dialect_name, known

    def _trial_parses(self, datagram: Datagram, thorough: bool) -> dict[str, TrialParse]:
        forced = self.context.settings.dialect
        if forced is None:
            return trial_parses(datagram, self.parsers, thorough)
        packet = self.parsers[forced].parse(datagram)
        return {forced: TrialParse(max(DialectFit.HEADER, fit_of(packet)), packet)}

    def _connect(
        self, dialect: str, client_is_forward: bool, evidence: str = "the layout of the client's request"
    ) -> TeeworldsConnection:
        evidence = "--as" if self.context.settings.dialect else evidence
        return TeeworldsConnection(self.context, dialect, client_is_forward, evidence, self.bare)

    def _server_dialects(self, datagram: Datagram) -> set[str]:
        servers = self.context.servers
        return (
            servers.get((datagram.dst, datagram.dport))
            or servers.get((datagram.src, datagram.sport))
            or set()
        )

    def _fit_needed(self, datagram: Datagram) -> DialectFit:
        """The more there is to say that this is the game, the less its bytes have to."""
        settings = self.context.settings
        if settings.dialect or self.bare:
            return DialectFit.HEADER
        is_likely = settings.ports or datagram.sport in USUAL_PORTS or datagram.dport in USUAL_PORTS
        return DialectFit.FRAMING if is_likely or self._server_dialects(datagram) else DialectFit.LOOSE


class MessageFlow(TeeworldsFlow):
    """The flow of a source that yields messages. No header or handshake settles their dialect."""

    __slots__ = ()

    def feed(self, datagram: Datagram, forward: bool) -> Sequence[Packet]:
        assert isinstance(datagram, BareMessages)
        known = self.connection.dialect if self.connection else self.context.settings.dialect
        found = pasted.trial_starts(datagram, datagram.start, self.parsers, known)
        dialect, *rivals = found
        packet = found[dialect].packet
        if self.connection is None:
            self.connection = self._connect(dialect, forward, f"the best fit for its {datagram.start}")
        add = self.connection.add_connless if "connless" in packet.header["flags"] else self.connection.add
        pasted.cut_to_start(add(packet, forward), datagram)
        _note_rivals(packet, rivals)
        self._update_held()
        return (packet,)


def _dissect(connection: TeeworldsConnection, datagram: Datagram, forward: bool) -> Packet:
    return connection.add(connection.parser.parse(datagram), forward)


def _note_rivals(packet: Packet, rivals: list[str]) -> None:
    if rivals:
        finding = f"this fits {' and '.join(rivals)} as well as {packet.dialect}"
        packet.notes.append(note("ambiguous-dialect", finding, "--as chooses"))


def _is_same_family(one: str, other: str) -> bool:
    return (one == V07) == (other == V07)


def _opening(found: dict[str, TrialParse]) -> Packet | None:
    for each in found.values():
        if each.fit is DialectFit.EXACT and is_opening(each.packet):
            return each.packet
    return None
