"""The layers: against the protocol's description, against Scapy, and as users craft and extend them."""

import json
import random
import re

import pytest
from scapy.packet import Packet
from scapy.utils import wrpcap

from tests.support import ROOT, SHARED, needs_shared, run_apart
from tests.support.metin2 import (
    C,
    S,
    codes,
    frames,
    in_game,
    marked,
    messages,
    move,
    moved,
    recut,
    talk,
    truth,
)
from twdissect.fields.compiler import decoder
from twdissect.fields.composites import fixed_size
from twdissect.fields.field import DisplayOptions
from twdissect.fields.interpreter import present_layer
from twdissect.fields.layer import Layer
from twdissect.fields.numbers import U8
from twdissect.fields.registry import DEFAULT, Registry
from twdissect.games.metin2 import detection
from twdissect.games.metin2.crypto.prefixes import KEYS_PREFIX, LOGIN_PREFIXES
from twdissect.games.metin2.layers import cg, dg, gc, gd
from twdissect.games.metin2.layers.fields import RestText
from twdissect.games.metin2.layers.kinds import CG, DG, GC, GD, GG
from twdissect.games.metin2.stream import phases, plausibility
from twdissect.games.metin2.stream.framer import Framer

KINDS = {kind.wire_kind: kind for kind in (CG, GC, GG, GD, DG)}
READING = DisplayOptions(show_secrets=True)


def layers(kind):
    table = DEFAULT.table(KINDS[kind].wire_dialect, kind)
    return {opcode: layer for opcode, layer in table.items() if issubclass(layer, KINDS[kind])}


@pytest.fixture
def own_layers():
    registry = Registry(DEFAULT)
    with registry.collecting():
        yield registry


def description(first, last):
    """A stretch of the protocol's description, which is part of the reference data."""
    text = (SHARED / "protocol" / "metin2.md").read_text(encoding="utf-8")
    return text[text.index(first) : text.index(last)]


def values_of(layer):
    def plain(value):
        if isinstance(value, list):
            return [plain(each) for each in value]
        return values_of(value) if isinstance(value, Packet) else value

    return {name: plain(value) for name, value in layer.fields.items()}


def samples(kind, layer):
    """The default packet, and some with random bytes and each small value in the first field."""
    chance = random.Random(layer.wire_id)
    yield bytes(layer())
    shape = Framer(KINDS[kind], READING, DEFAULT).format_at(bytes([layer.wire_id]), 0)
    for first in range(2 if shape.size else 12):
        body = bytes([first]) + bytes(chance.choice([0, 0, 0, 1, 65, 66, 200]) for _ in range(1800))
        if layer.length_type:
            header = bytes(layer(length=0))[: layer.length_at + layer.length_type.width]
            size = decoder(layer, READING)(header + body, 0)[1]
            size = size if size < 1750 else len(header) + (12 * 34 + 2 * ("npcs" in layer().fieldtype))
            yield bytes(layer(length=size - layer.uncounted))[: len(header)] + body[: size - len(header)]
        elif 0 < (size := shape.measure(data := bytes([layer.wire_id]) + body, 0)) <= len(data):
            yield data[:size]


@needs_shared
@pytest.mark.parametrize(("kind", "section", "count"), [("CG", 3, 66), ("GC", 4, 71), ("GG", 9, 17)])
def test_sizes_and_sequence_bytes_are_as_described(kind, section, count):
    rows = re.findall(
        r"^(\d+) \w+ (\w+)(\+seq)?(?: †)?:", description(f"## {section}.", f"## {section + 1}."), re.M
    )
    assert len(rows) >= count
    for opcode, size, sequence in rows:
        layer = layers(kind)[int(opcode)]
        assert layer.is_sequenced == bool(sequence), layer
        assert bool(layer.length_type) == (size == "dyn"), layer
        if size != "dyn":
            assert fixed_size(layer) == (None if size == "var" else int(size)), layer


@needs_shared
def test_the_packets_of_which_only_a_size_or_a_name_is_known():
    text = description("Other GC opcodes", "### Where")
    wanted = {int(opcode): int(size) for opcode, size in re.findall(r"(\d+) \w+ \((\d+)\)", text)}
    for size, row in re.findall(r"^\| (\d+)[^|]*\| (.*) \|$", text, re.M):
        wanted |= {int(opcode): int(size) for opcode in re.findall(r"(\d+) [A-Z]", row)}
    assert len(wanted) == 34
    assert {opcode: fixed_size(layers("GC")[opcode]) for opcode in wanted} == wanted
    for kind, row in re.findall(r"^\| (GD|DG) \| (.*) \|$", description("## 9.", "## 10."), re.M):
        named = {int(opcode): name for opcode, name in re.findall(r"(\d+) (\w+)", row)}
        assert {opcode: layer.__name__ for opcode, layer in layers(kind).items()} == named


@pytest.mark.parametrize("kind", KINDS)
def test_each_layer_rebuilds_from_its_values_and_decodes_as_scapy_does(kind):
    for layer in layers(kind).values():
        assert layer.__doc__.endswith(".")
        assert not [field.name for field in layer.fields_desc if hasattr(Packet, field.name)]
        assert set(layer.gist) <= {field.label for field in layer.fields_desc}
        for data in samples(kind, layer):
            values = values_of(layer(data))
            assert bytes(layer(**values | ({"length": None} if layer.length_type else {}))) == data, layer
            assert decoder(layer, READING)(data, 0) == (
                present_layer(layer, values, READING),
                len(data),
                None,
            )


@needs_shared
@pytest.mark.parametrize("name", ["openmt2_session", "qcx_session", "handmade_rest"])
def test_recorded_packets_rebuild_from_their_values(name):
    for kind, data in {(each["dir"], bytes.fromhex(each["hex"])) for each in truth(name)["packets"]}:
        layer = layers(kind)[data[0]]
        assert bytes(layer(**values_of(layer(data)))) == data


@pytest.mark.parametrize(
    ("layer", "wanted"),
    [
        (cg.Chat(type="shout", message="hé"), "03 0700 06 68e900"),
        (cg.Chat(length=99, message=b"a"), "03 6300 00 61"),
        (cg.ItemUse(item={"window": "inventory", "cell": 258}), "0b 01 0201"),
        (cg.Shop(sub="close"), "32 00"),
        (cg.Shop(sub="buy", count=2, slot=7), "32 01 02 07"),
        (cg.Shop(sub="sell", cell=9), "32 02 09"),
        (cg.Shop(sub="sell_some", cell=9, count=2), "32 03 09 02"),
        (cg.Messenger(sub=0, vid=5), "43 00 05000000"),
        (cg.Guild(sub=3, data=b"ab"), "50 03 6162"),
        (cg.Guild(sub=5, text="a"), "50 05 02 6100"),
        (cg.Guild(sub=7), "50 07"),
        (cg.MyShop(offers=[{"vnum": 1}]), "37" + "00" * 33 + "01 01" + "00" * 12),
        (gc.Shop(sub="ok"), "26 0400 04"),
        (gc.QuestInfo(index=1, flags=["begin", "clock"], begin=1, clock=7), "51 0b00 0100 09 01 07000000"),
        (
            gc.ChannelStatus(channels=[{"port": 13001, "status": "normal"}], success=1),
            "d2 01000000 c93201 01",
        ),
        (gc.MarkBlock(data=b"ab"), "64 07000000 6162"),
        (gd.Boot(handle=3, data=b"ab"), "09 03000000 02000000 6162"),
        (dg.P2P(), "ff 00000000 00000000"),
    ],
    ids=lambda value: value.wire_name if isinstance(value, Packet) else "",
)
def test_building_fills_in_the_opcode_lengths_and_counts(layer, wanted):
    data = bytes(layer)
    assert data == bytes.fromhex(wanted)
    if layer.fields.get("length") is None:
        shape = Framer(KINDS[layer.wire_kind], READING, DEFAULT).format_at(data, 0)
        assert shape.measure(data + b"\x07" * 9, 0) == len(data)


def test_a_dynamic_packet_ends_at_its_length_and_text_must_fit():
    chat = cg.Chat(bytes(cg.Chat(message="hi")) + b"\xaf")
    assert (chat.message, bytes(chat.payload)) == (b"hi\0", b"\xaf")
    with pytest.raises(ValueError, match="holds 25 bytes"):
        bytes(cg.Whisper(to="x" * 26))


def test_the_example_of_a_private_server(tmp_path):
    report = bytes.fromhex("dc 0800 02") + b"lag\0"
    target = bytes.fromhex("3f 43220100 32 f4010000 e8030000")
    wrpcap(
        str(tmp_path / "fork.pcap"),
        frames([*in_game(), (C, marked([report, move()])), (S, target + moved())]),
    )
    done = run_apart(
        "read", tmp_path / "fork.pcap", "--json", "--load", ROOT / "docs/examples/metin2_server.py"
    )
    packets = [json.loads(line) for line in done.stdout.splitlines()]
    fields = {each["name"]: each["fields"] for packet in packets for each in packet["messages"]}
    assert fields["bug_report"] == {"category": 2, "text": "lag"}
    assert fields["target"] == {"vid": 74307, "hp_percent": 50, "hp": 500, "max_hp": 1000}
    assert not any(packet["notes"] for packet in packets)


def test_scapys_own_fields_in_a_users_layer(own_layers):
    from scapy.fields import FieldLenField, LEIntField, StrFixedLenField, StrLenField, StrNullField

    class Mail(GC, id=222):
        fields_desc = [
            LEIntField("gold", 0),
            FieldLenField("size", None, "subject", "B"),
            StrLenField("subject", "", length_from=lambda packet: packet.size),
            StrNullField("body", ""),
            StrFixedLenField("sender", "", 6),
        ]

    mail = bytes(Mail(gold=7, subject="hi", body="there", sender="Ann"))
    for longest in 1, 4, 100:
        packets = talk(
            recut([*in_game(), (S, mail * 2 + moved())], random.Random(1), longest), registry=own_layers
        )
        wanted = {"gold": 7, "size": 2, "subject": "hi", "body": "there", "sender": "Ann"}
        assert [each.fields for each in messages(packets)[-3:-1]] == [wanted, wanted]
        assert not codes(packets)


def test_text_whose_optional_size_was_not_sent(own_layers):
    class Motto(GC, id=222, dynamic=True):
        fields_desc = [U8("rank"), U8("size").optional(), RestText("text", "size")]

    packets = talk([*in_game(), (S, bytes.fromhex("de 0400 07"))], registry=own_layers)
    assert (messages(packets)[-1].fields, codes(packets)) == ({"rank": 7, "text": ""}, [])
    assert Motto(bytes.fromhex("de 0400 07")).text == b""


def test_what_is_stated_apart_from_the_layers_agrees_with_them():
    prefixes = [bytes(gc.Phase(phase=phase) / gc.Handshake())[:3] for phase in ("handshake", "close")]
    assert list(detection.GREETINGS) == prefixes
    assert list(detection.EARLY_CLIENT_OPCODES) == [cg.StateChecker.wire_id, cg.Handshake.wire_id]
    assert bytes(cg.Handshake(token=0x01010101, time_=0x02020202)) == (
        detection.HANDSHAKE.ljust(detection.TIME_AT, b"\1")
        .ljust(detection.DELTA_AT, b"\2")
        .ljust(detection.HANDSHAKE_BYTES, b"\0")
    )
    assert list(LOGIN_PREFIXES) == [bytes(gc.Phase(phase=each)) for each in phases.LOGIN_PHASES]
    assert bytes(gc.KeyAgreement(agreed_length=256)).startswith(KEYS_PREFIX)
    named = {layer.wire_name for kind in ("CG", "GC") for layer in layers(kind).values()}
    assert named | {"login_secure", "login5_openid"} >= phases.AROUND_LOGIN | phases.IN_THE_WORLD
    every = [*(layer for kind in KINDS for layer in layers(kind).values()), *Layer.__subclasses__()]
    assert {
        field.name.rstrip("_") for layer in every for field in layer.fields_desc
    } >= plausibility.MAY_BE_ANYTHING


def test_a_replaced_or_renumbered_packet_keeps_its_effect(own_layers):
    class Stage(GC, id=253):
        fields_desc = [gc.Phase]

    class MainCharacter2(gc.MainCharacter2, id=223):
        pass

    packets = talk([*in_game(), (S, MainCharacter2(vid=9, name_="Ann")), (S, moved())], registry=own_layers)
    assert (packets[-1].header, packets[-1].names) == ({"phase": "game"}, {9: "Ann"})
    assert packets[0].messages[0].name == "stage"


@pytest.mark.parametrize(
    ("keywords", "fields", "complaint"),
    [
        ({"id": 256}, [], "opcode from 1 to 255"),
        ({"id": 0}, [], "opcode from 1 to 255"),
        ({"id": 222, "size": 4}, [], "not size="),
        ({"id": 222, "dynamic": 2}, [], "dynamic= must be"),
        ({"id": 222}, [RestText("text")], "needs dynamic=True"),
        ({"id": 222, "dynamic": True}, [U8("length")], "length twice"),
    ],
)
def test_a_mistake_in_a_users_layer_is_named(own_layers, keywords, fields, complaint):
    with pytest.raises(TypeError, match=complaint):

        class Mine(GC, **keywords):
            fields_desc = fields


@pytest.mark.parametrize("kind", [CG, GC, GG])
def test_fields_that_are_decoded_on_demand_are_those_of_the_decoder(kind):
    framer, chance, lazy = Framer(kind, READING, DEFAULT), random.Random(1), set()
    for opcode, layer in framer.layers.items():
        found = framer.format_at(bytes([opcode]), 0)
        header = layer.length_at + (layer.length_type.layout.size if layer.length_type else 0)
        for sub in range(12):
            noise = bytes([opcode]) + bytes(header - 1) + bytes([sub]) + chance.randbytes(4000)
            data = noise[: found.decode(noise, 0)[1]]
            assert found.lazy_fields.of(data[:-1]) is found.lazy_fields.of(data + b"\0") is None
            if undecoded := found.lazy_fields.of(data):
                fields, end, broken = found.decode(data, 0)
                assert (end, broken, undecoded.labels.labels) == (len(data), None, set(fields))
                for label, read in undecoded.labels.readers.items():
                    assert repr(read(data)) == repr(fields[label])
                lazy.add(found.name)
    assert lazy >= ({"shop", "skill_levels", "move"} if kind is GC else set()) and lazy
