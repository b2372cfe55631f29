"""What a game's lag meter tells `stats` beside the ping."""

from twdissect.common.compiled import Serializable


class LossSample(Serializable):
    """Estimated packets of a period, to the server and to the client. None are `sent` where it is unknown."""

    def __init__(self, start: float, end: float, sent: tuple[int, int], lost: tuple[float, float]) -> None:
        self.start, self.end, self.sent, self.lost = start, end, sent, lost


class LagEvents(Serializable):
    """The meter sets these as it sees a packet, and `stats` clears what it has taken."""

    def __init__(self) -> None:
        self.has_update = False  # the packet holds the server's periodic update of the game
        self.is_steady = False  # the next update is due at the full rate
        self.held = 0.0  # seconds that an input waited for a server which then skipped updates
        self.loss: LossSample | None = None
