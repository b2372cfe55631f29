"""Counts one connection's packets, and makes its entry in the report."""

from mypy_extensions import mypyc_attr

from twdissect.common.text import endpoint
from twdissect.engine.conversation import STALL_SECONDS, Conversation
from twdissect.engine.findings import Side, Stall
from twdissect.engine.game import GAME_OF_DIALECT
from twdissect.engine.lag import LagMeter
from twdissect.engine.verdict import LastPacket, weigh
from twdissect.engine.world import World
from twdissect.model.records import Direction, Packet
from twdissect.outputs.stats.game_counter import GameCounter, GameCounters
from twdissect.outputs.stats.gaps import stalls_and_gaps
from twdissect.outputs.stats.hitch_counter import HitchCounter, ServerPauses
from twdissect.outputs.stats.loss_counter import LossCounter
from twdissect.outputs.stats.note_groups import NoteGroups
from twdissect.outputs.stats.players import PlayerNames
from twdissect.outputs.stats.report import ConnectionReport, Hitch, Source, Traffic
from twdissect.outputs.stats.sources import Server

# A connection is troubled from any of these on.
HIGH_PING = 0.15  # as its 95th percentile
HIGH_PEAK = 0.5
MANY_MISSED = 0.05
FEWEST_PINGS = 5  # fewer may only show a peer that was busy starting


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
    def endpoint(self) -> str | None:
        return None if self.address is None else endpoint(self.address, self.port)


class ConnectionCounter:
    """Counts by sender: which of the two is the client may only become clear later."""

    def __init__(
        self,
        first: Packet,
        conversation: Conversation,
        games: GameCounters,
        players: PlayerNames,
        hitches: HitchCounter,
        counts_unread: bool,
    ) -> None:
        self.conversation = conversation
        self.forward, self.backward = _Sender(first.src, first.sport), _Sender(first.dst, first.dport)
        self.client_is_forward = True
        self.first_frame = self.last_frame = 0
        self.start: float | None = None
        self.faults = 0  # warnings and errors
        self.notes: NoteGroups | None = None
        self.is_cut = False  # by the snap length, whose gaps would pass for loss
        self.counts_unread = counts_unread  # no filter can match bytes that gave no packet
        self.games, self.players = games, players
        self.found_name: str | None = None
        self.is_game = False  # then it has a counter among `games`
        self.hitches = hitches
        self.pauses: ServerPauses | None = None
        self.steady_at: float | None = None  # the server's last update, if it sends them at the full rate

    def add(self, packet: Packet, is_chosen: bool) -> None:
        sender = self.forward
        if packet.sport != sender.port or packet.src != sender.address:
            sender = self.backward
        self.client_is_forward = (sender is self.forward) == (packet.direction == "to_server")
        sender.has_sent, sender.last_time = True, packet.time
        if (close := self.conversation.close) is None or packet.frame <= close.frame:
            sender.open_frame, sender.open_time = packet.frame, packet.time
        if self.is_game or (self.backward.has_sent and not packet.is_browsing):
            game = self.games.in_memory.get(packet.connection) or self._load_game(packet)
        else:
            game = None
        ping = game.meter.add(packet) if game else None
        if game and packet.time is not None:
            game.last_time = packet.time
            self._take_events(game, game.meter, packet.time)
        if game and game.world and (packet.names is not game.names or not packet.player):
            self._find_player(packet, game, game.world)
        if not is_chosen:
            return
        if not self.first_frame:
            self.first_frame, self.start = packet.frame, packet.time
        self.last_frame, sender.last_chosen = packet.frame, packet.time
        sender.packets += 1
        sender.size += packet.length
        if game and ping is not None and packet.time is not None:
            game.add_ping(packet.time, ping, self.start, self.conversation.gaps, self.pauses)

    def _take_events(self, game: GameCounter, events: LagMeter, now: float) -> None:
        if events.has_update:
            pauses = self.pauses = self.pauses or self.hitches.of_server(self.server)
            pauses.add_update(now, self.steady_at, self.conversation)
            if events.held:
                pauses.add_held_input(now, events.held)
            events.has_update, events.held, self.steady_at = False, 0.0, now
        if not events.is_steady:
            self.steady_at = None
        if events.loss:
            game.losses.add(events.loss)
            events.loss = None

    def _load_game(self, packet: Packet) -> GameCounter:
        number = packet.connection
        game = self.games.get(number) if self.is_game else GameCounter(GAME_OF_DIALECT[packet.dialect])
        self.is_game = True
        return self.games.add(number, game, packet.time or 0.0)

    def _find_player(self, packet: Packet, game: GameCounter, world: World) -> None:
        if packet.names is not game.names:
            self.players.learn(self.server, packet.names, game.names)
            game.names = packet.names
        if not packet.player:
            world.add(packet)
            if (own_id := world.likely_own_id()) is not None:
                self.found_name = packet.names.get(own_id) or self.players.current.get((self.server, own_id))

    @property
    def ends(self) -> tuple[_Sender, _Sender]:
        """The client and the server."""
        return (self.forward, self.backward) if self.client_is_forward else (self.backward, self.forward)

    @property
    def server(self) -> Server:
        return self.ends[1].address, self.ends[1].port

    @property
    def packets(self) -> int:
        return self.forward.packets + self.backward.packets

    @property
    def size(self) -> int:
        return self.forward.size + self.backward.size + self._unread("to_server") + self._unread("to_client")

    def source(self) -> Source | None:
        client = self.ends[0]
        if client.address is None or not client.packets:
            return None
        size = client.size + self._unread("to_server")
        return Source(client.address, client.packets, size, 1, int(self.conversation.is_half_open))

    def report(self, capture_end: float | None, hitches: list[Hitch]) -> ConnectionReport:
        """`hitches` are those that this connection saw."""
        conversation, (client, server) = self.conversation, self.ends
        end = latest(client.last_time, server.last_time, conversation.last_time)
        chosen_end = end if self.counts_unread else latest(client.last_chosen, server.last_chosen)
        stalls, gaps = stalls_and_gaps(conversation, is_one_way=client.has_sent != server.has_sent)
        sides: dict[Side, _Sender] = {"client": client, "server": server}
        last = {
            side: LastPacket(each.open_frame, each.open_time)
            for side, each in sides.items()
            if each.open_frame
        }
        verdict = weigh(conversation, last, seconds_between(end, capture_end) or 0, bool(gaps))
        # Each reply time covers the path from the capture to one end, so it takes both for the whole.
        replies = {} if gaps else conversation.reply_times
        lost = (conversation.recovered or None) if gaps else conversation.lost
        if self.is_cut or not conversation.reliable:
            lost = None
        game = self.games.get(conversation.number) if self.is_game else None
        missed = game.meter.missed_snapshots() if game and not (self.is_cut or gaps) else None
        pings = game.pings(self.start, conversation.gaps, self.pauses) if game else None
        ping = pings.summary() if pings else None
        is_slow = ping is not None and (ping.p95 >= HIGH_PING or ping.max >= HIGH_PEAK)
        is_slow &= pings is not None and sum(pings.histogram.values()) >= FEWEST_PINGS
        losses = game.loss() if game and not (self.is_cut or gaps) else LossCounter()
        loss = losses.total()
        is_lossy = max(missed or 0, loss.to_server or 0, loss.to_client or 0) >= MANY_MISSED
        is_troubled = is_slow or is_lossy or not all(is_in_hitch(each, hitches) for each in stalls)
        return ConnectionReport(
            connection=conversation.number,
            game=conversation.game,
            dialect=conversation.dialect,
            evidence=conversation.evidence,
            client=client.endpoint,
            server=server.endpoint,
            player=conversation.player or conversation.found_player or self.found_name,
            player_id=game.world.likely_own_id() if game and game.world and not conversation.player else None,
            client_version=conversation.client_version,
            map=conversation.map,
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
            reliable=conversation.reliable if client.endpoint else None,
            resends=conversation.resends if client.endpoint else None,
            lost=lost,
            loss_ratio=None if lost is None else round(lost / conversation.reliable, 6),
            round_trip=round(sum(replies.values()), 6) if len(replies) == 2 else None,
            ping=ping,
            ping_timeline=pings.timeline() if pings else None,
            loss=loss,
            loss_timeline=losses.timeline(),
            stalls=stalls,
            missed_snapshots=None if missed is None else round(missed, 4),
            capture_gaps=gaps,
            troubled=is_troubled,
            faults=self.faults,
            notes=self.notes.report() if self.notes else [],
            cause=verdict.cause,
            at_fault=verdict.at_fault,
            closed_by=conversation.close.side if conversation.close else None,
            next=conversation.next,
            ending=verdict.ending,
        )

    def _traffic(self, sender: _Sender, way: Direction, end: float | None, has_gaps: bool) -> Traffic:
        reply, unread = None if has_gaps else self.conversation.reply_times.get(way), self._unread(way)
        shows_silence = not (has_gaps or self.conversation.unread.get(way))
        return Traffic(
            packets=sender.packets,
            bytes=sender.size + unread,
            unread_bytes=unread,
            last_time=sender.last_chosen,
            silent_for=seconds_between(sender.last_time, end) if shows_silence else None,
            quickest_reply=None if reply is None else round(reply, 6),
        )

    def _unread(self, way: Direction) -> int:
        return self.conversation.unread.get(way, 0) if self.counts_unread else 0


def is_in_hitch(stall: Stall, hitches: list[Hitch]) -> bool:
    """Whether the server's pause leaves too little of the silence for a stall."""
    end = stall.time + stall.seconds
    overlaps = [min(end, each.time + each.seconds) - max(stall.time, each.time) for each in hitches]
    return any(overlap > 0 and stall.seconds - overlap <= STALL_SECONDS for overlap in overlaps)


def latest(*times: float | None) -> float | None:
    return max([time for time in times if time is not None], default=None)


def seconds_between(earlier: float | None, later: float | None) -> float | None:
    return None if earlier is None or later is None else round(max(0.0, later - earlier), 6)
