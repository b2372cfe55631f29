"""Sorts the datagrams between two endpoints into connections, and settles each one's dialect.

A handshake settles it at once. Without one, a few datagrams are held back until one dialect fits
them better than the others. Packets that stop fitting reopen the question.

A packet that has been given out may still gain a snapshot or a note: a delta waits for its base, and a
request for the server's info for its answer. `held` keeps it from being shown until then.
"""

from collections.abc import Sequence
from math import inf
from typing import Final

from twdissect.capture.records import BareMessages, BarePayload, Datagram, IcmpError, RecordedMessage
from twdissect.engine.flow import Context, Flow
from twdissect.games.teeworlds.demos.flow import DemoFlow
from twdissect.games.teeworlds.layers.headers import ConnlessHeader
from twdissect.games.teeworlds.layers.kinds import V064, V07
from twdissect.games.teeworlds.notes import JOIN_STALLED, VERSION_MISMATCH, first_fault
from twdissect.games.teeworlds.parse import pasted, server_browsing
from twdissect.games.teeworlds.parse.detection import (
    USUAL_PORTS,
    DialectEvidence,
    DialectFit,
    TrialParse,
    connless_header,
    direction,
    fit_of,
    has_sound_chunks,
    is_answer,
    is_ban,
    is_connect_request,
    may_be_game,
    note_rivals,
    trial_parses,
)
from twdissect.games.teeworlds.parse.merged import split_merged
from twdissect.games.teeworlds.parse.parser import Parsers
from twdissect.games.teeworlds.session import addresses
from twdissect.games.teeworlds.session.connection import TeeworldsConnection
from twdissect.games.teeworlds.session.queries import InfoQueries
from twdissect.model.records import NOTHING, Packet

MAX_HELD: Final = 8
MAX_HELD_DUPLICATES: Final = 64
OTHER_DIALECT_TO_SWITCH: Final = 4  # in a row, each exact in another dialect, to overturn a handshake
LATEST_BASE_SECONDS: Final = 3.0  # a server takes bases from so long ago
PACKETS_OF_A_GAME: Final = 4  # with chunks; fewer could be a flood's


def open_flow(first: Datagram, context: Context) -> Flow | None:
    if isinstance(first, RecordedMessage):
        return DemoFlow(context)
    if isinstance(first, BareMessages):
        return MessageFlow(first, context)
    flow = TeeworldsFlow(first, context)
    return flow if flow.may_begin_with(first) else None


class TeeworldsFlow(Flow):
    def __init__(self, first: Datagram, context: Context) -> None:
        self.context = context
        self.bare = first if isinstance(first, BarePayload) else None  # then all its datagrams are
        self.parsers: Parsers = context.shared(Parsers)
        self.connection: TeeworldsConnection | None = None
        self.attempt: TeeworldsConnection | None = None  # a new handshake from this port, not yet accepted
        self.evidence: DialectEvidence | None = None
        self.queries: InfoQueries | None = None
        self.held_errors: tuple[tuple[IcmpError, bool], ...] = ()  # while `evidence` holds datagrams
        self.is_refusal_unread = False  # it came in another dialect, so the client goes on asking
        self._held: int | None = None
        self.other_dialect_run = 0  # packets in a row that fit only another dialect

    @property
    def held(self) -> int | None:
        return self._held

    @property
    def longest_silent_hold(self) -> float:
        return LATEST_BASE_SECONDS if self.is_game else inf

    @property
    def is_game(self) -> bool:
        connection = self.connection
        return (
            connection is not None
            and connection.chunk_packets >= PACKETS_OF_A_GAME
            and not connection.is_closed
        )

    @property
    def is_flood(self) -> bool:
        return self.queries is not None and self.queries.is_flood

    @property
    def ends_silently(self) -> bool:
        return self.held is None

    @property
    def state_bytes(self) -> int:
        game = self.connection.game if self.connection else None
        return game.state_bytes if game else 0

    def forget(self) -> Sequence[Packet]:
        game = self.connection.game if self.connection else None
        if game:
            game.forget()
        return self.release()

    def mark_forgotten(self, quiet: float) -> None:
        for connection in self.connection, self.attempt:
            if connection:
                connection.conversation.forgotten_after = quiet

    def may_begin_with(self, datagram: Datagram) -> bool:
        if connless_header(datagram.payload) or self._fit_needed(datagram) is not DialectFit.LOOSE:
            return True
        return may_be_game(datagram, self.parsers)

    def feed(self, datagram: Datagram, forward: bool) -> Sequence[Packet]:
        connection = self.connection
        packets = self._route(datagram, forward)
        if connection is not None and connection is not self.connection:
            connection.release()
        self._update_held()
        return packets

    def take_icmp_error(self, error: IcmpError, forward: bool) -> bool:
        if connection := self.connection:
            connection.add_icmp_error(error, forward)
            if self.attempt:
                self.attempt.add_icmp_error(error, forward)
            if self.queries and (request := self.queries.request):
                connection.note_icmp_error(request)
        elif self.evidence and len(self.held_errors) < MAX_HELD:
            self.held_errors += ((error, forward),)
        else:
            return False
        return True

    def release(self) -> Sequence[Packet]:
        return self._release(is_end=False)

    def _release(self, is_end: bool) -> list[Packet]:
        packets = self._decide()
        if self.connection:
            self.connection.release()
        if self.queries:
            self.queries.release(is_end)
        self._held = None
        return packets

    def finish(self) -> Sequence[Packet]:
        packets = self._release(is_end=True)
        if self.connection:
            self.connection.conversation.names = NOTHING  # `stats` keeps the conversation
        return packets

    def _update_held(self) -> None:
        game = self.connection.game if self.connection else None
        held = game.snapshots.held if game and game.snapshots else None
        if self.evidence:
            held = _earlier(held, self.evidence.datagrams[0][0].frame)
        self._held = _earlier(held, self.queries.held) if self.queries else held

    def _route(self, datagram: Datagram, forward: bool) -> list[Packet]:
        connection = self.connection
        is_duplicate = datagram.duplicate_of is not None
        if connection is not None and connection.is_settled and self.bare is None and not is_duplicate:
            packet = connection.parser.parse(datagram)
            if has_sound_chunks(packet):
                self.other_dialect_run = 0
                return [connection.add(packet, forward)]
        dialect = connection.dialect if connection else self.context.settings.dialect
        if self.bare is None and (parts := split_merged(datagram, self.parsers, dialect)):
            return [each for part in parts for each in self._route(part, forward)]
        if is_duplicate:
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
            if packet and (fault := first_fault(packet)):
                fault.text, fault.finding = f"{fault.text}. {advice}", f"{fault.finding}. {advice}"
            else:
                self.context.counters.warn(f"packet {datagram.frame} has no known header. {advice}")

    def _duplicate(self, datagram: Datagram, forward: bool) -> list[Packet]:
        """It is shown as its first copy was, and so has to wait if that does."""
        connection = self.connection
        if self.evidence:
            self.evidence.duplicates.append((datagram, forward))
            return self._decide() if len(self.evidence.duplicates) > MAX_HELD_DUPLICATES else []
        if connection is None:
            self.context.not_a_game(datagram)
            return []
        if layer := connless_header(datagram.payload):
            packet = self.parsers[self._connless_dialect(datagram, layer)[0]].parse(datagram, layer)
        else:
            packet = connection.parser.parse(datagram)
            if fit_of(packet) < DialectFit.LOOSE:  # a request, say, that was answered in another dialect
                trials = self._trial_parses(datagram, thorough=False).values()
                packet = next((each.packet for each in trials if each.fit is DialectFit.EXACT), packet)
        return [connection.add_duplicate(packet, forward, datagram.duplicate_of)]

    def _decide(self) -> list[Packet]:
        """Settles the dialect with the datagrams that were held back for it."""
        evidence, self.evidence = self.evidence, None
        if evidence is None:
            return []
        errors, self.held_errors = self.held_errors, ()
        first, first_is_forward = evidence.datagrams[0]
        choice = evidence.choose(self._server_dialects(first))
        needed = self._fit_needed(first)
        is_chance = (
            needed > DialectFit.HEADER and choice.best_fit < DialectFit.EXACT and not choice.is_mostly_framed
        )
        if choice.best_fit < needed or is_chance:
            for datagram, _ in [*evidence.datagrams, *evidence.duplicates, *errors]:
                self.context.not_a_game(datagram)
            return []
        client_is_forward = choice.client_is_forward
        if client_is_forward is None:
            client_is_forward = self.context.is_sent_to_server(first, USUAL_PORTS) == first_is_forward
        reason = "the only dialect in which its first packets parse exactly"
        if choice.rivals or choice.best_fit < DialectFit.EXACT:
            reason = "the best fit for its first packets"
        connection = self.connection = self._connect(choice.dialect, client_is_forward, reason)
        connection.is_settled = choice.client_is_forward is not None and not choice.rivals
        packets = [_dissect(connection, datagram, forward) for datagram, forward in evidence.datagrams]
        note_rivals(packets[0], choice.rivals)
        self._suggest_start(first, packets[0])
        for datagram, forward in evidence.duplicates:
            packets += self._duplicate(datagram, forward)
        for error, forward in errors:
            self.take_icmp_error(error, forward)
        return packets

    def _detect(self, datagram: Datagram, forward: bool) -> list[Packet]:
        needed = self._fit_needed(datagram)
        found = self._trial_parses(datagram, thorough=needed is not DialectFit.LOOSE)
        if request := _connect_request(found):
            earlier = self._decide()
            self.connection = self._connect(request.dialect, forward)
            return [*earlier, self.connection.add(request, forward)]
        if self.evidence is None:
            if not any(each.fit >= min(DialectFit.FRAMING, needed) for each in found.values()):
                self.context.not_a_game(datagram)
                self._suggest_start(datagram, None)
                return []
            self.evidence = DialectEvidence()
        self.evidence.add(datagram, forward, found)
        choice = self.evidence.choose(set())
        is_clear = (
            choice.best_fit is DialectFit.EXACT and not choice.rivals and choice.client_is_forward is not None
        )
        return self._decide() if is_clear or len(self.evidence.datagrams) >= MAX_HELD else []

    def _recheck(self, connection: TeeworldsConnection, datagram: Datagram, forward: bool) -> list[Packet]:
        """Control messages, damage, and whatever comes before the dialect and the direction are sure."""
        found = self._trial_parses(datagram, thorough=False)
        if request := _connect_request(found):
            return [self._add_request(connection, request, forward)]
        exact = {dialect: each.packet for dialect, each in found.items() if each.fit is DialectFit.EXACT}
        joining = self.attempt or connection
        answers = [
            name for name, each in exact.items() if is_answer(each) and _is_same_family(name, joining.dialect)
        ]
        if answers and (forward != joining.client_is_forward or self.bare):
            if self.is_refusal_unread:  # the ban is over
                joining = self.connection = self._connect(answers[0], joining.client_is_forward)
                self.is_refusal_unread = False
            joining.switch_dialect(answers[0])
            packet = _dissect(joining, datagram, forward)
            if joining.handshake.is_accepted:
                if joining is not connection:
                    addresses.forget(self.context, connection.conversation)
                self.connection, self.attempt = joining, None
            return [packet]
        if self.attempt and _is_close_of_attempt(exact.get(self.attempt.dialect), connection, forward):
            attempt, self.attempt = self.attempt, None
            _watch_old_slot(attempt, connection)
            return [_dissect(attempt, datagram, forward)]
        if exact and connection.dialect not in exact:
            return [self._other_dialect(connection, datagram, forward, next(iter(exact)))]
        if not connection.is_settled and (own := exact.get(connection.dialect)) and (way := direction(own)):
            connection.client_is_forward = (way == "to_server") == forward
            connection.is_settled = len(exact) == 1
        return [_dissect(connection, datagram, forward)]

    def _add_request(self, earlier: TeeworldsConnection, request: Packet, forward: bool) -> Packet:
        connection = self._reopen(earlier, request.dialect, forward)
        if connection is not self.attempt:
            return connection.add(request, forward)
        _watch_old_slot(connection, earlier)
        connection.add(request, forward)
        number = connection.conversation.number
        if connection.handshake.is_joining and earlier.conversation.next != number:
            addresses.rejoin(earlier.conversation, number, connection.first_frame, request.time)
        return request

    def _reopen(self, connection: TeeworldsConnection, dialect: str, forward: bool) -> TeeworldsConnection:
        """The connection that a handshake's request belongs to. A running game lasts until it is accepted."""
        if connection.chunk_packets and not connection.is_closed:
            if not (self.attempt and _is_same_family(dialect, self.attempt.dialect)):
                self.attempt = self._connect(dialect, forward)
            return self.attempt
        is_retry = _is_same_family(dialect, connection.dialect) and forward == connection.client_is_forward
        if (connection.is_closed and not self.is_refusal_unread) or not is_retry:
            self.is_refusal_unread = False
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
            if not self.is_refusal_unread:
                _note_other_dialect(packet, connection.dialect)
            if connection.is_closed:
                self.is_refusal_unread, connection.handshake.tries = True, 0
            return packet
        if fit_of(connection.parser.parse(datagram)) < DialectFit.LOOSE:
            self.other_dialect_run += 1
            if self.other_dialect_run >= OTHER_DIALECT_TO_SWITCH or not connection.is_proven:
                self.other_dialect_run = 0
                connection.switch_dialect(other)
                connection.conversation.evidence = f"the dialect that fits from frame {datagram.frame} on"
        return _dissect(connection, datagram, forward)

    def _connless(self, datagram: Datagram, forward: bool, layer: type[ConnlessHeader]) -> list[Packet]:
        dialect, known = self._connless_dialect(datagram, layer)
        connection = self.connection or self._connect(
            dialect, forward, server_browsing.evidence(layer, known)
        )
        packet = self.parsers[dialect].parse(datagram, layer)
        if connection is not self.connection:
            if not server_browsing.is_tagged(packet) and self._fit_needed(datagram) > DialectFit.HEADER:
                return []
            way = direction(packet)
            is_request = way == "to_server" if way else self.context.is_sent_to_server(datagram, USUAL_PORTS)
            connection.client_is_forward = is_request == forward
            if self.evidence is None:
                self.connection = connection
        if connection.conversation.is_browsing and not self.context.settings.dialect:
            server_browsing.refine_dialect(packet, connection.conversation, is_open=known is None)
        connection.add_connless(packet, forward)
        for message in packet.messages:
            self.queries = self.queries or InfoQueries(
                self.context, connection.conversation, self.bare is not None
            )
            self.queries.conversation = connection.conversation
            token = connection.handshake.to_server.value if dialect == V07 else None
            self.queries.add(packet, message, token)
            server_browsing.check_counts(packet, message)
        return [packet]

    def _connless_dialect(self, datagram: Datagram, layer: type[ConnlessHeader]) -> tuple[str, str | None]:
        """The one to parse with, and the same again if that is no guess."""
        spoken = (
            {self.connection.conversation.dialect} if self.connection else self._server_dialects(datagram)
        )
        known = server_browsing.known_dialect(layer, self.context.settings.dialect, spoken)
        return known or V064, known  # only the header of 0.6 leaves it open

    def _trial_parses(self, datagram: Datagram, thorough: bool) -> dict[str, TrialParse]:
        forced = self.context.settings.dialect
        if forced is None:
            return trial_parses(datagram, self.parsers, thorough)
        packet = self.parsers[forced].parse(datagram)
        return {forced: TrialParse(max(DialectFit.HEADER, fit_of(packet)), packet)}

    def _connect(
        self, dialect: str, client_is_forward: bool, evidence: str = "the layout of the client's request"
    ) -> TeeworldsConnection:
        connection = TeeworldsConnection(self.context, self.parsers, dialect, client_is_forward, self.bare)
        connection.conversation.evidence = "--as" if self.context.settings.dialect else evidence
        return connection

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

    def _route(self, datagram: Datagram, forward: bool) -> list[Packet]:
        assert isinstance(datagram, BareMessages)
        known = self.connection.dialect if self.connection else self.context.settings.dialect
        found = pasted.trial_starts(datagram, datagram.start, self.parsers, known)
        dialect, *rivals = found
        packet = found[dialect].packet
        if self.connection is None:
            self.connection = self._connect(dialect, forward, f"the best fit for its {datagram.start}")
        add = self.connection.add_connless if "connless" in packet.header["flags"] else self.connection.add
        pasted.cut_to_start(add(packet, forward), datagram)
        note_rivals(packet, rivals)
        return [packet]


def _dissect(connection: TeeworldsConnection, datagram: Datagram, forward: bool) -> Packet:
    return connection.add(connection.parser.parse(datagram), forward)


def _is_close_of_attempt(packet: Packet | None, running: TeeworldsConnection, forward: bool) -> bool:
    """A client that gives its new handshake up does not have the running connection's token."""
    return (
        packet is not None
        and forward == running.client_is_forward
        and [each.name for each in packet.messages] == ["close"]
        and packet.header.get("token") != running.handshake.to_server.value
    )


def _watch_old_slot(attempt: TeeworldsConnection, running: TeeworldsConnection) -> None:
    if 0 < attempt.first_frame < running.server_frame:
        attempt.handshake.old_slot = running.conversation.number, running.server_frame


def _note_other_dialect(answer: Packet, clients: str) -> None:
    if is_ban(answer):
        finding = f"the server refuses a {clients} client with a close in {answer.dialect}'s form"
        JOIN_STALLED.add(answer, finding, "the client cannot read that, and keeps asking")
    else:
        finding = f"the server answers in {answer.dialect}, and the client speaks {clients}"
        VERSION_MISMATCH.add(answer, finding, "it cannot join", None, "reason")


def _earlier(one: int | None, other: int | None) -> int | None:
    return other if one is None or (other is not None and other < one) else one


def _is_same_family(one: str, other: str) -> bool:
    return (one == V07) == (other == V07)


def _connect_request(found: dict[str, TrialParse]) -> Packet | None:
    for each in found.values():
        if each.fit is DialectFit.EXACT and is_connect_request(each.packet):
            return each.packet
    return None
