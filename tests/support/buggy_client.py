"""A small client made from our layers. It is right in all but the one bug that it is given."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, replace

from benchmarks.fault_lab.mutations import Change
from benchmarks.fault_lab.packets import (
    HEADERS,
    JOIN,
    MESSAGES,
    NO_TOKEN,
    Draft,
    build,
    given_token,
    messages,
)
from benchmarks.fault_lab.servers import PASSWORD, RCON_PASSWORD
from twdissect.capture.records import Datagram

OWN_TOKEN = "0badcafe"


@dataclass
class Bug:
    name: str
    step: str  # a message's name; with a star, that and all later ones
    apply: Change
    cause: str = ""  # a pattern for the note that names it; empty if the server does not mind
    dialect: str | None = None
    uses_console: bool = False
    server: str | None = None


class BuggyClient(asyncio.DatagramProtocol):
    def __init__(self, dialect, bug, captured):
        self.dialect, self.bug, self.captured = dialect, bug, captured
        self.layers = MESSAGES[dialect]
        self.token, self.sequence, self.ack, self.tick = NO_TOKEN, 0, 0, -1
        self.unacknowledged, self.heard, self.news = [], [], asyncio.Event()
        self.has_erred = self.wants_resend = self.is_closed = False
        self.last_resend = 0.0

    def connection_made(self, transport):
        self.transport = transport
        self.own, self.server = (transport.get_extra_info(end) for end in ("sockname", "peername"))

    def datagram_received(self, data, address):
        self._record(self.server, self.own, data)
        packet = HEADERS[self.dialect](data)
        if "resend" in packet.flag_names():
            self._resend()
        self.unacknowledged = [each for each in self.unacknowledged if each.sequence > packet.ack]
        for sequence, name, message in messages(packet):
            if sequence not in (None, (self.ack + 1) % 1024):
                continue
            self.ack = self.ack if sequence is None else sequence
            self.tick = message.fields.get("tick", self.tick)
            self.token = given_token(self.dialect, packet, name) or self.token
            self.is_closed |= name == "close"
            self.heard.append(f"{name} {message.message.decode() if name == 'sv_chat' else ''}")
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
        if draft.sequence is not None:
            self.sequence += 1
            self.unacknowledged.append(draft)
        self._transmit(draft)

    def _resend(self):
        if time.monotonic() - self.last_resend > 0.3:  # for each resend would be answered by a new request
            self.last_resend = time.monotonic()
            for draft in self.unacknowledged:
                self._transmit(replace(draft, chunk=draft.chunk | {"resend": 1}))

    def _transmit(self, draft):
        data = build(self.dialect, self.ack, [draft])
        if not self.is_closed:
            self._record(self.own, self.server, data)
            self.transport.sendto(data)

    def _record(self, source, destination, data):
        datagram = Datagram(len(self.captured) + 1, time.time(), *source, *destination, data, len(data))
        self.captured.append(datagram)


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
