"""The Scapy layers: as the truth behind the compiled decoders, and as users meet them."""

import json
import subprocess
import sys
from random import Random

import pytest
from scapy.layers.inet import IP, UDP
from scapy.packet import Packet, Raw
from scapy.utils import rdpcap, wrpcap

from tests.support import ROOT, run_apart
from tests.support.agreement import check_agreement, check_nodes, random_bytes
from tests.support.noise import quic
from tests.support.teeworlds import DIALECTS, FULL, PATHS, Game, bare, packets
from twdissect import layers
from twdissect.fields.layer import Layer
from twdissect.fields.registry import DEFAULT
from twdissect.games.teeworlds.layers.chunks import Chunk
from twdissect.games.teeworlds.layers.kinds import Registered
from twdissect.layers import (
    Chunk06,
    Chunk07,
    ClSay,
    Connless07,
    GameMessage,
    Header064,
    Header07,
    HeaderDDNet,
    Tag,
    Teeworlds,
    TrailingToken,
    ddnet,
    v06,
    v07,
)


def descendants(layer):
    return {each for child in layer.__subclasses__() for each in (child, *descendants(child))}


LAYERS = sorted(
    (each for each in descendants(Layer) if each.__module__.startswith("twdissect.games.teeworlds")),
    key=lambda layer: (layer.__module__, layer.__name__),
)


def test_every_compiled_decoder_agrees_with_scapy():
    assert len(LAYERS) > 200
    for layer in LAYERS:
        random = Random(layer.__name__)
        for _ in range(30 if layer.fields_desc else 1):
            check_agreement(layer, random_bytes(random))
        # The defaults, whole and then with a byte changed or their end cut off.
        whole = bytes(layer()) if issubclass(layer, Registered) else b""
        assert check_agreement(layer, whole) or not whole, layer
        for at in random.sample(range(len(whole)), min(10, len(whole))):
            check_agreement(layer, whole[:at] + random.randbytes(1) + whole[at + 1 :])
            check_agreement(layer, whole[:at])


def test_no_field_name_clashes_with_scapys_attributes():
    taken = set(dir(Packet))
    assert {"name", "time", "direction"} <= taken
    for layer in LAYERS:
        own = {name for base in layer.__mro__ for name, value in vars(base).items() if callable(value)}
        assert not {field.name for field in layer.fields_desc} & (taken | own), layer


def varied(capture):
    """Two packets of each shape; the rest of a game repeats them with other numbers."""
    by_shape = {}
    for packet in packets(capture):
        shape = (*packet.header["flags"], packet.dialect, *(message.name for message in packet.messages))
        by_shape.setdefault(shape, []).append(packet)
    return [packet for alike in by_shape.values() for packet in (alike[0], alike[-1])[: len(alike)]]


def is_well_formed(packet):
    return not any(note.code == "malformed" for note in packet.notes)


@pytest.mark.parametrize("capture", PATHS)
def test_every_packet_rebuilds_from_its_field_values(capture):
    for packet in {each.wire: each for each in packets(capture) if is_well_formed(each)}.values():
        dissected = packet.head[0].layer(packet.wire)
        dissected.clear_cache()
        assert Raw not in map(type, dissected.iterpayloads()) or any(
            "extra" in each.fields for each in packet.messages
        )
        assert dissected.do_build() == packet.wire, packet


@pytest.mark.parametrize("capture", [*FULL.values(), "serverinfo_ddnet"])
def test_sizes_counts_and_ids_are_worked_out_as_the_games_do(capture):
    for packet in varied(capture):
        dissected = packet.head[0].layer(packet.wire)
        for layer in dissected.iterpayloads():
            for name in (
                ("size", "id", "uuid") if isinstance(layer, Chunk) else ("num_chunks", "data_size", "tag")
            ):
                layer.fields.pop(name, None)
        dissected.clear_cache()
        assert bytes(dissected) == packet.wire, packet


@pytest.mark.parametrize("capture", PATHS)
def test_the_parts_of_a_packet_cover_each_decoded_byte_once(capture):
    for packet in varied(capture):
        check_parts(packet)


def check_parts(packet):
    body = [part for message in packet.messages for part in message.parts]
    joined = b"".join([*(part.data for part in body), packet.extra, *(part.data for part in packet.tail)])
    head = b"".join(part.data for part in packet.head)
    assert packet.wire.startswith(head)
    is_unpacked = "compression" in packet.header["flags"]
    assert joined == (packet.plain if is_unpacked else packet.wire[len(head) :])
    for part in (*packet.head, *body, *packet.tail):
        check_nodes(part.layer, part.data)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_rdpcap_dissects_down_to_the_messages(dialect):
    frames = rdpcap(str(PATHS[FULL[dialect]]))
    for packet in packets(FULL[dialect]):
        found = [
            each.wire_name for each in frames[packet.frame - 1].iterpayloads() if isinstance(each, Registered)
        ]
        assert found == [message.name for message in packet.messages], packet
    chat = next(frame for frame in frames if ClSay in frame)
    assert type(chat[ClSay]) is Game(dialect).layers.ClSay
    assert "message   = " in chat.show(dump=True)
    assert "cl_say" not in frames[0].summary()


def test_building_fills_in_sizes_counts_and_compression():
    built = Header07(ack=10, token="536cc8c2") / Chunk07(sequence=5) / ClSay(message="hello")
    assert bytes(built).hex(" ") == "00 0a 01 53 6c c8 c2 40 09 05 30 01 40 68 65 6c 6c 6f 00"
    assert built.summary().endswith('cl_say "hello"')
    built = (
        HeaderDDNet()
        / Chunk06()
        / ddnet.Input()
        / Chunk06()
        / ddnet.ClShowDistance(x=9)
        / TrailingToken(token=7)
    )
    assert (bare(built).header["num_chunks"], bare(built).header["token"]) == (2, "00000007")
    assert [each.name for each in bare(built).messages] == ["input", "cl_show_distance"]
    assert bare(Header064() / Chunk06() / v06.Input()).header["flags"] == ["compression"]
    assert bare(Header064(flags=0) / Chunk06() / v06.Input()).header["flags"] == []


def test_udp_gets_a_game_port_and_other_protocols_stay_raw():
    frame = IP(bytes(IP() / UDP(sport=50000) / Connless07() / Tag() / v07.RequestInfo(token=3)))
    assert (frame.dport, frame[v07.RequestInfo].token) == (8303, 3)
    assert type(Teeworlds(quic(Random(1), 0))) is Raw
    assert type(Teeworlds(b"xe")) is Raw


def test_a_message_of_another_dialect_is_refused():
    with pytest.raises(ValueError, match=r"not a message of 0\.6\.4"):
        bytes(Header064() / Chunk06() / v07.ClSay())


def test_the_namespaces_hold_every_layer():
    for entry in DEFAULT.entries():
        space = {"0.6.4": v06, "0.6.5": v06, "0.7": v07, "ddnet": ddnet}.get(entry.dialect)
        assert space is None or entry.layer in vars(space).values()
    assert (v06.Connect.wire_ids, v06.Connect065.wire_ids) == ({"0.6.4": 1}, {"0.6.5": 1})
    assert ddnet.SvMotd is v07.SvMotd
    assert all(hasattr(layers, name) for name in layers.__all__)
    assert len(set(layers.__all__)) == len(layers.__all__)


@pytest.mark.parametrize(
    ("keywords", "complaint"),
    [({"v08": 1}, "use id="), ({"uuid": 1}, "must be str"), ({"to": "sever"}, "server")],
)
def test_a_wrong_declaration_says_what_to_write(keywords, complaint):
    with pytest.raises(TypeError, match=complaint):
        type(GameMessage)("Wrong", (GameMessage,), {}, **keywords)


def test_the_module_leaves_the_rest_of_scapy_alone():
    program = "import sys, twdissect.layers; sys.exit('scapy.all' in sys.modules or 'rich' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_the_example_mod_names_its_messages(tmp_path):
    game = Game("ddnet")
    game.server(Chunk06(id=60 << 1) / Raw(b"\3\x32"))
    game.client(Chunk06(id=0, uuid="buy@shop.example.org") / Raw(b"\1free\0"))
    assert [packet.messages[0].name for packet in game.read()[2:]] == ["unknown", "unknown"]
    frames = [
        IP(src=each.src, dst=each.dst) / UDP(sport=each.sport, dport=each.dport) / each.payload
        for each in game.sent
    ]
    wrpcap(str(tmp_path / "mod.pcap"), frames)
    done = run_apart(
        "read", tmp_path / "mod.pcap", "--json", "--load", ROOT / "docs/examples/teeworlds_mod.py"
    )
    found = [json.loads(line)["messages"][0] for line in done.stdout.splitlines()[2:]]
    assert [(each["name"], each["fields"]) for each in found] == [
        ("sv_bounty", {"client_id": 3, "coins": 50}),
        ("cl_buy", {"ware": "jetpack", "coupon": "free"}),
    ]
