"""Counts one connection's packets, and makes its entry in the report."""

from twdissect.dissector.conversation import Conversation
from twdissect.games import GAME_OF_DIALECT
from twdissect.model import Direction, Packet
from twdissect.text import endpoint
from twdissect.views.stats.report import ConnectionReport, Traffic


class ConnectionCounter:
    """Counts by sender: which of the two is the client may only become clear later."""

    def __init__(self, first: Packet, conversation: Conversation) -> None:
        self.conversation = conversation
        self.src, self.sport, self.dst, self.dport = first.src, first.sport, first.dst, first.dport
        self.forward, self.backward = Traffic(), Traffic()
        self.client_is_forward = True
        self.first_frame = self.last_frame = first.frame
        self.start = first.time
        self.faults = 0  # warnings and errors
        self.is_cut = False  # by the snap length, whose gaps would pass for loss

    def add(self, packet: Packet) -> None:
        is_forward = packet.sport == self.sport and packet.src == self.src
        self.client_is_forward = is_forward == (packet.direction == "to_server")
        self.last_frame = packet.frame
        traffic = self.forward if is_forward else self.backward
        traffic.packets += 1
        traffic.bytes += packet.length
        traffic.last_time = packet.time

    @property
    def packets(self) -> int:
        return self.forward.packets + self.backward.packets

    @property
    def bytes(self) -> int:
        return self.forward.bytes + self.backward.bytes

    def report(self, capture_end: float | None) -> ConnectionReport:
        conversation = self.conversation
        ends = [
            (_address(self.src, self.sport), self.forward),
            (_address(self.dst, self.dport), self.backward),
        ]
        (client, to_server), (server, to_client) = ends if self.client_is_forward else reversed(ends)
        to_server.quickest_reply = self._reply("to_server")
        to_client.quickest_reply = self._reply("to_client")
        end = max(
            (way.last_time for way in (to_server, to_client) if way.last_time is not None), default=None
        )
        # Each reply time covers the path from the capture to one end, so it takes both for the whole.
        replies = conversation.reply_times.values()
        shows_loss = conversation.reliable and not self.is_cut
        return ConnectionReport(
            connection=conversation.number,
            game=conversation.game,
            dialect=conversation.dialect,
            evidence=conversation.evidence,
            client=client,
            server=server,
            player=conversation.player,
            map=conversation.map,
            browsing=conversation.is_browsing,
            first_frame=self.first_frame,
            last_frame=self.last_frame,
            start=self.start,
            duration=seconds_between(self.start, end),
            packets=self.packets,
            bytes=self.bytes,
            to_server=to_server,
            to_client=to_client,
            reliable=conversation.reliable,
            resends=conversation.resends,
            lost=conversation.lost if shows_loss else None,
            loss_ratio=round(conversation.lost / conversation.reliable, 6) if shows_loss else None,
            round_trip=round(sum(replies), 6) if len(replies) == 2 else None,
            faults=self.faults,
            ending=conversation.ending
            or self._open_ending(to_server, to_client, seconds_between(end, capture_end) or 0),
        )

    def _reply(self, way: Direction) -> float | None:
        seconds = self.conversation.reply_times.get(way)
        return None if seconds is None else round(seconds, 6)

    def _open_ending(self, to_server: Traffic, to_client: Traffic, quiet: float) -> str:
        conversation = self.conversation
        if conversation.is_browsing:
            if not to_server.packets:
                return "Only browsing: the server answered, and the capture holds no question."
            outcome = "the server answered" if to_client.packets else "the capture holds no answer"
            return f"Only browsing: the client asked, and {outcome}."
        if quiet >= GAME_OF_DIALECT[conversation.dialect].quiet_seconds:
            return f"No close was captured; its last packet is {quiet:,.1f} s before the capture's last."
        if conversation.player or conversation.reliable or conversation.names:
            return "Still open at the end of the capture."
        return "The capture shows neither a player joining nor a close."


def seconds_between(earlier: float | None, later: float | None) -> float | None:
    return None if earlier is None or later is None else round(max(0.0, later - earlier), 6)


def _address(host: str | None, port: int | None) -> str | None:
    return None if host is None else endpoint(host, port)
