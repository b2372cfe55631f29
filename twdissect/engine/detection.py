"""Finds the game that a new flow belongs to, by offering it to every game of its transport."""

from collections import Counter
from collections.abc import Callable, Sequence

from twdissect.capture.records import OTHER_PORTS, BarePayload, Datagram, IcmpError, RecordedMessage, Segment
from twdissect.engine.flow import Context, Flow
from twdissect.engine.game import GAME_OF_DIALECT, GAMES, Game
from twdissect.model.records import Packet
from twdissect.model.settings import Settings


def open_flow(datagram: Datagram, context: Context) -> Flow | None:
    """None, and counted as other traffic, if no game can have it."""
    ports = context.settings.ports
    if ports and not isinstance(datagram, BarePayload) and ports.isdisjoint((datagram.sport, datagram.dport)):
        context.counters.others[OTHER_PORTS] += 1
        return None
    games = _possible_games(datagram, context.settings)
    flows = [flow for game in games if (flow := game.open_flow(datagram, context))]
    if not flows:
        context.not_a_game(datagram)
        return None
    return flows[0] if len(flows) == 1 else UndecidedFlow(flows, context)


def _possible_games(datagram: Datagram, settings: Settings) -> list[Game]:
    """A game that was added later comes first, as a user's layer comes before ours."""
    games = [GAME_OF_DIALECT[settings.dialect]] if settings.dialect else GAMES[::-1]
    if isinstance(datagram, RecordedMessage):
        return [game for game in games if datagram.dialect in game.dialects]
    if isinstance(datagram, BarePayload):  # unless a game knows its bytes, it counts as a datagram
        claiming = [game for game in games if game.claims(datagram.payload)]
        return claiming or [game for game in games if game.transport == "UDP"] or games
    transport = "TCP" if isinstance(datagram, Segment) else "UDP"
    return [game for game in games if game.transport == transport]


class UndecidedFlow(Flow):
    """Feeds several games' flows until one of them gives a packet. That game then has the flow alone."""

    def __init__(self, flows: list[Flow], context: Context) -> None:
        self._context = context
        self._rejected = {flow: Counter[str]() for flow in flows}  # so that a datagram is counted once
        self._chosen: Flow | None = None

    @property
    def held(self) -> int | None:
        return min((flow.held for flow in self._rejected if flow.held), default=None)

    @property
    def is_game(self) -> bool:
        return self._chosen is not None and self._chosen.is_game

    @property
    def state_bytes(self) -> int:
        return sum(flow.state_bytes for flow in self._rejected)

    def forget(self) -> Sequence[Packet]:
        return self._ask(lambda flow: flow.forget())

    def mark_forgotten(self, quiet: float) -> None:
        for flow in self._rejected:
            flow.mark_forgotten(quiet)

    def feed(self, datagram: Datagram, forward: bool) -> Sequence[Packet]:
        return self._ask(lambda flow: flow.feed(datagram, forward))

    def take_icmp_error(self, error: IcmpError, forward: bool) -> bool:
        return any(flow.take_icmp_error(error, forward) for flow in self._rejected)

    def release(self) -> Sequence[Packet]:
        return self._ask(lambda flow: flow.release())

    def finish(self) -> Sequence[Packet]:
        packets = self._ask(lambda flow: flow.finish())
        if self._chosen is None:
            self._choose(next(iter(self._rejected)))
        return packets

    def _ask(self, step: Callable[[Flow], Sequence[Packet]]) -> Sequence[Packet]:
        if self._chosen:
            return step(self._chosen)
        counters = self._context.counters
        others = counters.others
        for flow, rejected in self._rejected.items():
            counters.others = rejected
            try:
                packets = step(flow)
            finally:
                counters.others = others
            if packets:
                self._choose(flow)
                return packets
        return ()

    def _choose(self, flow: Flow) -> None:
        self._context.counters.others.update(self._rejected[flow])
        self._chosen, self._rejected = flow, {flow: Counter()}
