"""Counts one connection's packets, and makes its entry in the report."""

from typing import Final

from mypy_extensions import mypyc_attr

from twdissect.common.text import endpoint
from twdissect.engine.conversation import SENDER, STALL_SECONDS, Conversation
from twdissect.engine.findings import Side, Stall
from twdissect.engine.verdict import LastPacket, weigh
from twdissect.model.notes import TRUNCATED
from twdissect.model.records import Direction, Packet
from twdissect.outputs.stats.note_groups import NoteRows, note_groups
from twdissect.outputs.stats.players import masked
from twdissect.outputs.stats.report import ConnectionReport, GapReport, Loss, Traffic
from twdissect.outputs.stats.seconds import later, rounded, seconds_between
from twdissect.outputs.stats.sources import Server, SourceTally

GAME_IMPORTANCE: Final = 1 << 48  # more than any count of packets


@mypyc_attr(acyclic=True)
class _Sender:
    """One end of the connection, and what it sent."""

    def __init__(self, address: str | None, port: int | None) -> None:
        self.address, self.port = address, port
        self.packets = self.size = 0
        self.has_sent = False
        self.open_frame = 0  # of its last packet up to the close
        self.open_time: float | None = None
        self.last_time: float | None = None
        self.last_chosen: float | None = None

    @property
    def host_and_port(self) -> Server:
        return self.address, self.port

    @property
    def endpoint(self) -> str | None:
        return None if self.address is None else endpoint(self.address, self.port)


@mypyc_attr(acyclic=True)
class ConnectionCounter:
    def __init__(self, first: Packet, conversation: Conversation, counts_unread: bool) -> None:
        self.conversation = conversation
        # They change places if a packet says so: which is the client may only become clear later.
        self.client, self.server = _Sender(first.src, first.sport), _Sender(first.dst, first.dport)
        self.packets = self.first_frame = self.last_frame = 0
        self.start: float | None = None
        self.notes: NoteRows = ()
        self.importance = 0  # for keeping it listed
        self.is_cut = False  # by the snap length, whose gaps would pass for loss
        self.is_game = False  # both sides have sent, and did not only browse
        self._counts_unread = counts_unread  # no filter can match bytes that gave no packet

    def add(self, packet: Packet, is_chosen: bool) -> None:
        sender, receiver = self.client, self.server
        if packet.direction == "to_client":
            sender, receiver = receiver, sender
        if packet.sport == receiver.port and packet.src == receiver.address and packet.src is not None:
            self.client, self.server, sender, receiver = self.server, self.client, receiver, sender
        sender.has_sent, sender.last_time = True, packet.time
        self.is_game = self.is_game or (receiver.has_sent and not packet.is_browsing)
        if (close := self.conversation.close) is None or packet.frame <= close.frame:
            sender.open_frame, sender.open_time = packet.frame, packet.time
        for note in packet.notes:
            self.is_cut = self.is_cut or note.code == TRUNCATED.name
        if is_chosen:
            if not self.packets:
                self.first_frame, self.start = packet.frame, packet.time
            self.last_frame, sender.last_chosen = packet.frame, packet.time
            self.packets += 1
            sender.packets += 1
            sender.size += packet.length
        is_request = self.conversation.is_browsing or self.conversation.is_half_open
        self.importance = self.packets + (0 if is_request else GAME_IMPORTANCE)

    @property
    def size(self) -> int:
        return self.client.size + self.server.size + self._unread("to_server") + self._unread("to_client")

    @property
    def stall_count(self) -> int:
        gaps = self.conversation.gaps
        return len(self.conversation.stalls) + (len(gaps.silences) if gaps else 0)

    def sent(self) -> SourceTally | None:
        """What the client sent."""
        client = self.client
        if client.address is None or not client.packets:
            return None
        size, half_open = client.size + self._unread("to_server"), int(self.conversation.is_half_open)
        return SourceTally(client.address, self.server.host_and_port, client.packets, size, 1, half_open)

    def report(self, capture_end: float | None) -> ConnectionReport:
        """Without what `GameCounters.complete` adds."""
        conversation, client, server = self.conversation, self.client, self.server
        end = later(later(client.last_time, server.last_time), conversation.last_time)
        chosen_end = end if self._counts_unread else later(client.last_chosen, server.last_chosen)
        stalls, gaps = _stalls_and_gaps(conversation, is_one_way=client.has_sent != server.has_sent)
        sides: list[tuple[Side, _Sender]] = [("client", client), ("server", server)]
        last = {side: LastPacket(each.open_frame, each.open_time) for side, each in sides if each.open_frame}
        verdict = weigh(conversation, last, seconds_between(end, capture_end) or 0.0, bool(gaps))
        # Each reply time covers the path from the capture to one end, so it takes both for the whole.
        replies = {} if gaps else conversation.reply_times
        lost = (conversation.recovered or None) if gaps else conversation.lost
        if self.is_cut or not conversation.reliable:
            lost = None
        return ConnectionReport(
            connection=conversation.number,
            game=conversation.game,
            dialect=conversation.dialect,
            evidence=conversation.evidence,
            client=client.endpoint,
            server=server.endpoint,
            player=masked(conversation.player or conversation.found_player),
            player_id=None,
            client_version=masked(conversation.client_version),
            map=masked(conversation.map),
            browsing=conversation.is_browsing,
            half_open=conversation.is_half_open,
            entered=conversation.entered,
            first_frame=self.first_frame,
            last_frame=self.last_frame,
            start=self.start,
            duration=seconds_between(self.start, chosen_end),
            packets=self.packets,
            bytes=self.size,
            to_server=self._traffic(client, "to_server", end, bool(gaps)),
            to_client=self._traffic(server, "to_client", end, bool(gaps)),
            reliable=conversation.reliable if client.address else None,
            resends=conversation.resends if client.address else None,
            lost=lost,
            loss_ratio=None if lost is None else rounded(lost / conversation.reliable),
            round_trip=rounded(sum(replies.values())) if len(replies) == 2 else None,
            ping=None,
            ping_timeline=None,
            loss=Loss(None, None),
            loss_timeline=[],
            stalls=stalls,
            missed_snapshots=None,
            capture_gaps=gaps,
            troubled=False,
            faults=sum(row.count for row in self.notes if row.severity != "info"),
            notes=note_groups(self.notes),
            cause=verdict.cause,
            at_fault=verdict.at_fault,
            closed_by=conversation.close.side if conversation.close else None,
            next=conversation.next,
            ending=verdict.ending,
        )

    def _traffic(self, sender: _Sender, way: Direction, end: float | None, has_gaps: bool) -> Traffic:
        if sender.address is None and not sender.has_sent:  # a demo does not hold what the client sent
            return Traffic(None, None, None, None, None, None)
        reply, unread = None if has_gaps else self.conversation.reply_times.get(way), self._unread(way)
        shows_silence = not (has_gaps or self.conversation.unread.get(way))
        return Traffic(
            packets=sender.packets,
            bytes=sender.size + unread,
            unread_bytes=unread,
            last_time=sender.last_chosen,
            silent_for=seconds_between(sender.last_time, end) if shows_silence else None,
            quickest_reply=None if reply is None else rounded(reply),
        )

    def _unread(self, way: Direction) -> int:
        unread = self.conversation.unread
        return unread.get(way, 0) if unread and self._counts_unread else 0


def _last_silence(conversation: Conversation) -> tuple[Stall | None, bool]:
    """The silence of one side that lasted until the other's last packet, and whether it is a stall."""
    last_heard, gaps = conversation.last_heard, conversation.gaps
    if len(last_heard) < 2:
        return None, False
    silent, other = sorted(last_heard, key=last_heard.__getitem__)
    start, end = last_heard[silent], last_heard[other]
    if end - start <= STALL_SECONDS:
        return None, False
    is_stall = not (gaps and gaps.may_explain(silent, start, end))
    return Stall(start, round(end - start, 6), SENDER[silent]), is_stall


def _stalls_and_gaps(conversation: Conversation, is_one_way: bool) -> tuple[list[Stall], GapReport | None]:
    """The stalls, the longest first. The report is None if nothing shows that the capture lacks frames."""
    gaps, stalls = conversation.gaps, list(conversation.stalls)
    silences = list(gaps.silences) if gaps else []
    last, is_stall = _last_silence(conversation)
    if last:
        (stalls if is_stall else silences).append(last)
    if gaps and gaps.is_proven:  # the proof may have come only after these
        silences += [each for each in stalls if each in gaps.pauses]
        stalls = [each for each in stalls if each not in gaps.pauses]
    for each in stalls, silences:
        if each:
            each.sort(key=lambda stall: -stall.seconds)
    is_one_way = is_one_way and conversation.entered is not False and not conversation.is_browsing
    if gaps is None or not (gaps.is_proven or silences or (is_one_way and gaps.ways)):
        return stalls, None
    to_server, to_client = gaps.missing.get("to_server", 0), gaps.missing.get("to_client", 0)
    return stalls, GapReport(gaps.unit, to_server, to_client, is_one_way, silences)
