"""The base of a game's lag meter, and what it tells `stats`."""

from twdissect.common.compiled import Serializable
from twdissect.model.records import Packet


class LossSample(Serializable):
    """Estimated packets of a period, to the server and to the client. None are `sent` where it is unknown."""

    def __init__(self, start: float, end: float, sent: tuple[int, int], lost: tuple[float, float]) -> None:
        self.start, self.end, self.sent, self.lost = start, end, sent, lost


class LagMeter(Serializable):
    """Measures one connection's lag. It sets its attributes as it sees a packet, and `stats` clears them."""

    def __init__(self) -> None:
        self.has_update = False  # the packet holds the server's periodic update of the game
        self.is_steady = False  # the next update is due at the full rate
        self.held = 0.0  # seconds that an input waited for a server which then skipped updates
        self.loss: LossSample | None = None

    def add(self, packet: Packet) -> float | None:
        """The round trip in seconds, if this packet completes a measurement."""
        return None

    def latest_loss(self) -> LossSample | None:
        """Of the packets since the last `loss`."""
        return None

    def missed_snapshots(self) -> float | None:
        """The share so far that did not reach the client in time, if the packets show it."""
        return None
