"""A client's end of a connection: the handshake, acks, resends, keep-alives and time-outs.

Source: the behaviour of `CNetConnection` and `CNetRecvUnpacker` in src/engine/shared of Teeworlds 0.7.5 and
DDNet 16.4.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any

from benchmarks.fault_lab.packets import HEADERS, MESSAGES, NO_TOKEN, Draft, build, given_token, messages

SEQUENCES = 1024
FLUSH_AFTER, RESEND_AFTER, KEEP_ALIVE_AFTER, TOKEN_TIMEOUT = 0.5, 1, 1, 5
_MOST_CHUNKS = 8  # in a packet; so many of the longest still fit


@dataclass
class _Unacknowledged:
    draft: Draft
    first_sent: float
    last_sent: float


def _is_covered(sequence: int, ack: int) -> bool:
    return (ack - sequence) % SEQUENCES <= SEQUENCES // 2


class Connection:
    def __init__(self, dialect: str, timeout: float, own_token: str, send: Callable[[bytes], object]) -> None:
        self.dialect, self.timeout, self.own_token, self._send = dialect, timeout, own_token, send
        self.layers = MESSAGES[dialect]
        self.state = "token" if dialect == "0.7" else "connect"  # then "online" and "closed"
        self.token = NO_TOKEN
        self._sequence = self._ack = 0
        self._queued: list[Draft] = []
        self._unacknowledged: list[_Unacknowledged] = []
        self._wants_resend = False
        self._last_sent = self._last_heard = monotonic()

    def request(self) -> None:
        """Sends the handshake's next request."""
        layer = self.layers.TokenMessage if self.state == "token" else self.layers.Connect
        self._control(layer(response_token=self.own_token) if self.dialect == "0.7" else layer())

    def draft(self, message: Any, is_vital: bool) -> Draft:
        return Draft(message, self.token, {"sequence": (self._sequence + 1) % SEQUENCES} if is_vital else {})

    def queue(self, draft: Draft) -> None:
        if draft.sequence is not None:
            self._sequence += 1
            self._unacknowledged.append(_Unacknowledged(draft, monotonic(), monotonic()))
        self._add(draft)

    def flush(self) -> None:
        drafts = self._queued
        if self._wants_resend:
            first = drafts[0] if drafts else Draft(None, self.token)
            flags = ["resend", "compression"] if drafts else ["resend"]
            drafts = [replace(first, header={"flags": flags}), *drafts[1:]]
        self._queued, self._wants_resend = [], False
        if drafts:
            self._transmit(drafts)

    def close(self, reason: str | None = None) -> None:
        self._control(self.layers.Close(reason=reason))
        self.state = "closed"

    def receive(self, data: bytes) -> Iterator[tuple[str, Any]]:
        """The name and the layer of each message that the game gets."""
        packet = HEADERS[self.dialect](data)
        if self.state == "closed" or (self.dialect == "0.7" and packet.token.hex() != self.own_token):
            return
        self._last_heard = monotonic()
        flags = packet.flag_names()
        if "resend" in flags:
            for chunk in self._unacknowledged:
                self._resend(chunk)
        while self._unacknowledged and _is_covered(self._unacknowledged[0].draft.sequence or 0, packet.ack):
            del self._unacknowledged[0]
        for sequence, name, message in messages(packet):
            if "control" in flags:
                self._on_control(packet, name)
            elif self.state == "online" and (sequence is None or self._is_next(sequence)):
                yield name, message

    def update(self) -> None:
        """The timers."""
        now = monotonic()
        oldest = self._unacknowledged[0] if self._unacknowledged else None
        if self.state == "token" and now - self._last_heard > TOKEN_TIMEOUT:
            self._time_out("Unable to connect to the server")
        elif now - self._last_heard > self.timeout and (self.state, self.dialect) != ("connect", "ddnet"):
            self._time_out("Timeout")
        elif oldest and now - oldest.first_sent > self.timeout:
            self._time_out(f"Too weak connection (not acked for {self.timeout} seconds)")
        elif self.state != "online":
            if now - self._last_sent > FLUSH_AFTER:
                self.request()
        else:
            if oldest and now - oldest.last_sent > RESEND_AFTER:
                self._resend(oldest)
            if now - self._last_sent > FLUSH_AFTER:
                self.flush()
            if now - self._last_sent > KEEP_ALIVE_AFTER:
                self._control(self.layers.KeepAlive())

    def _on_control(self, packet: Any, name: str) -> None:
        if name == "close":
            self.state = "closed"
        elif (self.state, name) in (("token", "token"), ("connect", "connect_accept")):
            self.token = given_token(self.dialect, packet, name) or self.token
            self.state = "connect" if name == "token" else "online"
            if name == "token":
                self.request()
            elif self.dialect != "0.7":
                self._control(self.layers.Accept())

    def _is_next(self, sequence: int) -> bool:
        if sequence == (self._ack + 1) % SEQUENCES:
            self._ack = sequence
            return True
        self._wants_resend |= not _is_covered(sequence, self._ack)
        return False

    def _time_out(self, reason: str) -> None:
        if self.dialect != "ddnet":  # DDNet sends no close, so that the player can take the slot again
            self.close(reason)
        self.state = "closed"

    def _resend(self, chunk: _Unacknowledged) -> None:
        chunk.last_sent = monotonic()
        self._add(replace(chunk.draft, chunk={**(chunk.draft.chunk or {}), "resend": 1}))

    def _add(self, draft: Draft) -> None:
        if len(self._queued) == _MOST_CHUNKS:
            self.flush()
        self._queued.append(draft)

    def _control(self, message: Any) -> None:
        self._transmit([Draft(message, self.token)])

    def _transmit(self, drafts: list[Draft]) -> None:
        if self.state != "closed":
            self._last_sent = monotonic()
            self._send(build(self.dialect, self._ack, drafts))
