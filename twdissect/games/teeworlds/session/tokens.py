"""The token that the packets of one direction must carry, as `CNetConnection::Feed` checks it."""

from collections.abc import Mapping

from mypy_extensions import mypyc_attr

from twdissect.common.compiled import Serializable
from twdissect.common.frozen_dict import FrozenDict
from twdissect.games.teeworlds.layers.kinds import V065
from twdissect.games.teeworlds.notes import DROPPED, DROPS_PACKET, TOKEN_MISMATCH
from twdissect.model.records import NOTHING, Packet


@mypyc_attr(acyclic=True)
class ExpectedToken(Serializable):
    def __init__(self) -> None:
        self.value: str | None = None
        self.is_agreed = False  # in a handshake, and not merely seen
        self.last_other: str | None = None  # the last token that did not match
        self.remarks: Mapping[str, str] = NOTHING  # where the token comes from

    def agree(self, token: str | None, whose: str, frame: int) -> None:
        """A handshake names the token, or that there is none."""
        self.value, self.is_agreed = token, token is not None
        self.remarks = FrozenDict({"token": f"{whose}, from #{frame}"}) if token else NOTHING

    def offer(self, token: str | None, whose: str, frame: int) -> None:
        """As `agree`, but a repeated offer keeps the frame of the first."""
        if token not in (None, self.value):
            self.agree(token, whose, frame)

    def accepts_other(self, packet: Packet, token: str | None) -> bool:
        """Whether the receiver takes a packet whose token is not `value`. If not, a note says why."""
        if token is None and not (self.is_agreed and packet.dialect == V065 and not packet.notes):
            return True  # cut off, which has its own note; only 0.6.5 can leave a token out
        if not self.is_agreed and (self.value is None or token == self.last_other):
            self.value, self.remarks = token, FrozenDict({"token": f"first seen in #{packet.frame}"})
            return True
        self.last_other = token
        fault = "the token should be" if token else "the packet lacks the token"
        finding = f"{fault} {self.value} ({self.remarks['token']})"
        TOKEN_MISMATCH.add(packet, finding, DROPS_PACKET, None, "token").tag = DROPPED
        return False
