"""Real captures as datagrams, and made-up connections built from the layers."""

from functools import cache, reduce
from operator import truediv

import pytest

from tests.support import CAPTURES, ROOT
from tests.support.agreement import check_nodes
from tests.support.pipeline import dissect
from twdissect import layers
from twdissect.capture.files import read_files
from twdissect.capture.records import BareMessages, BarePayload, CaptureCounters, Datagram
from twdissect.common.compiled import replace
from twdissect.engine.flow import Context
from twdissect.engine.game import secret_finder_of
from twdissect.engine.pipeline import Pipeline
from twdissect.engine.verdict import Verdict
from twdissect.games.teeworlds.game import TeeworldsGame
from twdissect.layers import Chunk06, Chunk07, Control, TrailingToken, ddnet, v06, v07
from twdissect.model.settings import Settings
from twdissect.outputs.stats.counter import StatsCounter
from twdissect.outputs.stats.output import StatsOutput
from twdissect.redact.redactor import Redactor

DATA = ROOT / "tests" / "data" / "teeworlds"
SAMPLES = [
    "full_075",
    "full_ddnet",
    "loss_ddnet",
    "wrongpw_065",
    "token_padding_075",
    "serverinfo_ddnet",
    "fail_064_to_075",
]
PATHS = {name: CAPTURES / f"{name}.pcap" for name in SAMPLES} | {
    path.stem: path for path in sorted(DATA.glob("*.pcap*"))
}
FULL = {"0.6.4": "full_064", "0.6.5": "full_065", "0.7": "full_075", "ddnet": "full_ddnet"}
DIALECTS = list(FULL)
CLIENT_TOKEN, SERVER_TOKEN = "c1c2c3c4", "a1a2a3a4"

each_dialect = pytest.mark.parametrize("dialect", DIALECTS)


@cache
def datagrams(capture):
    return tuple(read_files([PATHS.get(capture, capture)], CaptureCounters()))


def dissected(source, **settings):
    return list(dissect(source, Settings(**settings), CaptureCounters()))


def conversations(source, **settings):
    """What is known of each connection once all of `source` has been dissected."""
    found = []
    list(dissect(source, Settings(**settings), CaptureCounters(), found.append))
    return found


def verdict(source, number=1, quiet=0):
    """Of the connection with this number, in a capture that goes on for `quiet` seconds after `source`."""
    counter = StatsCounter()
    Pipeline(Settings(), CaptureCounters()).run(source, [StatsOutput(counter)])
    counter.capture_end = source[-1].time + quiet
    found = counter.report(CaptureCounters()).connections[number - 1]
    return Verdict(found.cause, found.at_fault, found.ending)


@cache
def packets(capture):
    return dissected(datagrams(capture))


def game_of(capture):
    """The datagrams of the capture's first connection, without the browsing beside it."""
    first = datagrams(capture)[0]
    return [each for each in datagrams(capture) if first.sport in (each.sport, each.dport)]


def renumbered(source):
    return [replace(each, frame=frame) for frame, each in enumerate(source, 1)]


def bare(payload, start=None, direction=None, **settings):
    """A packet as `decode` gets it, with no addresses."""
    payload = bytes(payload)
    context = Context(Settings(**settings), CaptureCounters())
    source = BareMessages(payload, 1, direction, True, start) if start else BarePayload(payload, 1, direction)
    flow = TeeworldsGame().open_flow(source, context)
    packets = [*flow.feed(source, True), *flow.finish()]
    if not context.settings.show_secrets:
        Redactor(context.settings, secret_finder_of).redact(packets, context.keep_masked_texts)
    (packet,) = packets
    return packet


def codes(found, *severities):
    notes = (note for packet in found for note in packet.notes)
    return [note.code for note in notes if not severities or note.severity in severities]


def wire_codes(found):
    """Without the notes on a made-up message's place in its connection."""
    return [code for code in codes(found) if code not in ("ignored-by-peer", "join-stalled")]


def faults(found):
    return codes(found, "warning", "error")


def messages(found, name=None):
    return [message for packet in found for message in packet.messages if name in (None, message.name)]


def names(packet):
    return [message.name for message in packet.messages]


def text_of(found, code):
    """The text of the only note with this code."""
    (text,) = (note.text for packet in found for note in packet.notes if note.code == code)
    return text


def check_parts(packet):
    """The packet's parts hold each of its decoded bytes once, and each part's nodes cover it."""
    body = [part for message in packet.messages for part in message.parts]
    head = b"".join(part.data for part in packet.head)
    joined = b"".join([*(part.data for part in body), packet.extra, *(part.data for part in packet.tail)])
    assert packet.wire.startswith(head)
    assert joined == (packet.plain if "compression" in packet.header["flags"] else packet.wire[len(head) :])
    for part in (*packet.head, *body, *packet.tail):
        check_nodes(part.layer, part.data)


def on_ports(source, client, server):
    ports = {source[0].sport: client, source[0].dport: server}
    return [replace(each, sport=ports[each.sport], dport=ports[each.dport]) for each in source]


def check_game(found, dialect, client_port):
    assert {each.dialect for each in found} == {dialect}
    assert all((each.direction == "to_server") == (each.sport == client_port) for each in found)
    assert faults(found) == []


class Game:
    """A connection in the making. Each method adds a datagram; `read` dissects them all."""

    def __init__(self, dialect, joined=True, client_port=50000, server_port=8303):
        self.dialect, self.sent = dialect, []
        self.layers = {"0.7": v07, "ddnet": ddnet}.get(dialect, v06)
        self.ends = ("10.0.0.2", client_port), ("10.0.0.1", server_port)
        self.sequence, self.acks = {True: 0, False: 0}, {True: 0, False: 0}
        if joined:
            self.join()

    def join(self):
        if self.dialect == "0.7":
            self.client(Control() / v07.TokenMessage(response_token=CLIENT_TOKEN), token="ffffffff")
            self.server(Control() / v07.TokenMessage(response_token=SERVER_TOKEN, padding=b""))
            self.client(Control() / v07.Connect(response_token=CLIENT_TOKEN))
            self.server(Control() / v07.ConnectAccept())
        elif self.dialect == "0.6.5":
            self.client(Control() / v06.Connect065(token=CLIENT_TOKEN), token=None)
            self.server(Control() / v06.ConnectAccept065(token=SERVER_TOKEN), token=CLIENT_TOKEN)
        else:
            self.client(Control() / self.layers.Connect(), token="ffffffff")
            self.server(Control() / self.layers.ConnectAccept())
        self.sequence = {True: 0, False: 0}

    def enter(self):
        """The four requests of a join, and their answers."""
        new = self.layers
        if self.dialect == "ddnet":
            self.client(Control() / new.Accept())
        self.client(new.Info()).server(new.MapChange(), ack=1).client(new.Ready(), ack=1)
        self.server(new.ConReady(), ack=2).client(new.ClStartInfo(name_="tee"), ack=2)
        self.server(new.SvReadyToEnter(), ack=3).client(new.EnterGame(), ack=3)
        self.acks = {True: 3, False: 4}
        return self.server(self.chunk(new.SnapEmpty(tick=100, delta_tick=101)))

    def chunk(self, message, **fields):
        return (Chunk07 if self.dialect == "0.7" else Chunk06)(**fields) / message

    def client(self, *contents, **header):
        return self.send(self.build(True, contents, header), True)

    def server(self, *contents, **header):
        return self.send(self.build(False, contents, header), False)

    def chat(self, text="hi", **header):
        return self.client(self.layers.ClSay(message=text), **header)

    def build(self, to_server, contents, header):
        """A message that is not in a chunk yet gets the next vital one."""
        stack = []
        header.setdefault("ack", self.acks[to_server])
        for each in contents:
            if getattr(each, "wire_kind", "") in ("game", "system"):
                self.sequence[to_server] = (self.sequence[to_server] + 1) % 1024
                each = self.chunk(each, sequence=self.sequence[to_server])
            stack.append(each)
        token = header.pop("token", CLIENT_TOKEN if self.dialect == "0.7" and not to_server else SERVER_TOKEN)
        if self.dialect == "ddnet":
            stack.append(TrailingToken(token=token))
        elif self.dialect != "0.6.4":
            header["token"] = token
        layer = {"0.6.4": "Header064", "0.6.5": "Header065", "0.7": "Header07", "ddnet": "HeaderDDNet"}
        return reduce(truediv, stack, getattr(layers, layer[self.dialect])(**header))

    def send(self, payload, to_server=True):
        source, destination = self.ends if to_server else self.ends[::-1]
        frame, payload = len(self.sent) + 1, bytes(payload)
        self.sent.append(Datagram(frame, 100 + frame / 2, *source, *destination, payload, len(payload)))
        return self

    def read(self, **settings):
        return dissected(self.sent, **settings)

    def last(self, **settings):
        return self.read(**settings)[-1]

    def conversation(self, **settings):
        return conversations(self.sent, **settings)[0]

    def verdict(self, **which):
        return verdict(self.sent, **which)
