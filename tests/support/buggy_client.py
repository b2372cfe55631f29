"""A small client made from our layers. It is right in all but the one bug that it is given."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from twdissect import layers
from twdissect.capture.records import Datagram
from twdissect.games.teeworlds.parse.parser import Parsers
from twdissect.model.settings import Settings

PASSWORD, RCON_PASSWORD, OWN_TOKEN = "open sesame", "let me in", "0badcafe"
JOIN = {
    "info": "map_change",
    "ready": "con_ready",
    "cl_start_info": "sv_ready_to_enter",
    "enter_game": "snap",
}
PARSERS = Parsers(Settings())


@dataclass
class Draft:
    """A packet with one message, before it is built. A bug may change any of it."""

    message: object
    token: str | None
    chunk: dict | None = None  # None for a control message
    header: dict = field(default_factory=dict)
    chunk_layer: type | None = None
    edit: Callable[[bytes], bytes] = bytes


@dataclass
class Bug:
    name: str
    step: str  # a message's name; with a star, that and all later ones
    apply: Callable[[Draft, "BuggyClient"], object]
    cause: str = ""  # a pattern for the note that names it; empty if the server does not mind
    dialect: str | None = None
    uses_console: bool = False
    server: str | None = None


class BuggyClient(asyncio.DatagramProtocol):
    def __init__(self, dialect, bug, captured):
        self.dialect, self.bug, self.captured = dialect, bug, captured
        self.layers = layers.v07 if dialect == "0.7" else layers.ddnet
        self.token, self.sequence, self.ack, self.tick = "ffffffff", 0, 0, -1
        self.unacknowledged, self.heard, self.news = [], [], asyncio.Event()
        self.has_erred = self.wants_resend = self.is_closed = False
        self.last_resend = 0.0

    def connection_made(self, transport):
        self.transport = transport
        self.own, self.server = (transport.get_extra_info(end) for end in ("sockname", "peername"))

    def datagram_received(self, data, address):
        packet = PARSERS[self.dialect].parse(self._record(self.server, self.own, data))
        if "resend" in packet.header["flags"]:
            self._resend()
        acknowledged = packet.header["ack"]
        self.unacknowledged = [each for each in self.unacknowledged if each.chunk["sequence"] > acknowledged]
        for message in packet.messages:
            if message.vital and message.sequence != (self.ack + 1) % 1024:
                continue
            self.ack = message.sequence if message.vital else self.ack
            self.tick = message.fields.get("tick", self.tick)
            if message.name == "token":
                self.token = message.fields["response_token"]
            elif message.name == "connect_accept" and self.dialect != "0.7":
                self.token = packet.header["token"]
            self.is_closed |= message.name == "close"
            self.heard.append(f"{message.name} {message.fields.get('message', message.fields.get('line'))}")
        self.news.set()

    async def play(self):
        new, port = self.layers, self.own[1]
        if self.dialect == "0.7":
            await self.ask(new.TokenMessage(response_token=OWN_TOKEN), "token")
            await self.ask(new.Connect(response_token=OWN_TOKEN), "connect_accept")
        else:
            await self.ask(new.Connect(), "connect_accept")
            self.send(new.Accept())
        requests = (
            new.Info(password=PASSWORD),
            new.Ready(),
            new.ClStartInfo(name_=f"p{port}"),
            new.EnterGame(),
        )
        for request in requests:
            await self.ask(request, JOIN[request.wire_name])
        for _ in range(4):
            self.send(new.Input(ack_snapshot=self.tick, intended_tick=self.tick + 5), is_vital=False)
            await asyncio.sleep(0.05)
        await self.ask(new.ClSay(message=f"said by {port}"), f"sv_chat said by {port}")
        if self.bug.uses_console:
            await self.ask(new.RconAuth(password=RCON_PASSWORD), "rcon_auth_")
            await self.ask(new.RconCmd(cmd=f"echo run by {port}"), "rcon_line")
        for _ in range(4):
            self.send(new.Input(ack_snapshot=self.tick, intended_tick=self.tick + 5), is_vital=False)
            await asyncio.sleep(0.15)
        self.send(new.Close())

    async def ask(self, message, answer):
        """Once its bug has shown, the client soon goes on without an answer, as a script would."""
        self.send(message)
        with suppress(TimeoutError):
            async with asyncio.timeout(0.6 if self.has_erred and self.bug.cause else 20):
                while not (self.is_closed or any(each.startswith(answer) for each in self.heard)):
                    self.news.clear()
                    await self.news.wait()

    def send(self, message, is_vital=True):
        draft = Draft(message, self.token)
        if message.wire_kind != "control":
            draft.chunk = {"sequence": self.sequence + 1} if is_vital else {}
        step = self.bug.step
        if step.rstrip("*") == message.wire_name or (step.endswith("*") and self.has_erred):
            self.has_erred = True
            self.bug.apply(draft, self)
        if draft.message is None:
            return
        if draft.chunk and "sequence" in draft.chunk:
            self.sequence += 1
            self.unacknowledged.append(draft)
        self._transmit(draft)

    def _resend(self):
        if time.monotonic() - self.last_resend > 0.3:  # for each resend would be answered by a new request
            self.last_resend = time.monotonic()
            for draft in self.unacknowledged:
                self._transmit(draft, resend=1)

    def _transmit(self, draft, **chunk):
        is_07, header = self.dialect == "0.7", {"ack": self.ack} | draft.header
        packet = layers.Header07(token=draft.token, **header) if is_07 else layers.HeaderDDNet(**header)
        if draft.chunk is None:
            packet /= layers.Control()
        else:
            packet /= (draft.chunk_layer or packet.chunk)(**draft.chunk, **chunk)
        packet /= draft.message
        if draft.token and not is_07:
            packet /= layers.TrailingToken(token=draft.token)
        data = draft.edit(bytes(packet))
        if not self.is_closed:
            self._record(self.own, self.server, data)
            self.transport.sendto(data)

    def _record(self, source, destination, data):
        datagram = Datagram(len(self.captured) + 1, time.time(), *source, *destination, data, len(data))
        self.captured.append(datagram)
        return datagram


async def play_all(dialect, bugs, address):
    """Runs one client for each bug, all at once. Gives their ports, and all that they sent and got."""
    captured, clients = [], []
    for bug in bugs:
        client = BuggyClient(dialect, bug, captured)
        await asyncio.get_running_loop().create_datagram_endpoint(
            lambda made=client: made, remote_addr=address
        )
        clients.append(client)
    await asyncio.gather(*(client.play() for client in clients))
    for client in clients:
        client.transport.close()
    return [client.own[1] for client in clients], captured
