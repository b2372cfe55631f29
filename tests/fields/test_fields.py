"""Each field type against bytes written out by hand, and against Scapy's dissection."""

import json
from random import Random

import pytest
from scapy import fields as scapy

from tests.support.agreement import OPEN, check_agreement, random_bytes
from twdissect.common.compiled import replace
from twdissect.common.text import printable, quoted
from twdissect.engine.game import secret_finder_of
from twdissect.fields.compiler import decoder
from twdissect.fields.composites import Array, Nested, fixed_size
from twdissect.fields.field import DisplayOptions
from twdissect.fields.layer import Layer
from twdissect.fields.numbers import F32, I8, I16, I32, I64, U8, U16, U16BE, U32, U64, Bits
from twdissect.fields.strings import Address, Bytes, Text
from twdissect.fields.value_formats import BOOLEAN, HUNDREDTHS, Flags, Names
from twdissect.model.records import Message, Packet
from twdissect.model.settings import Settings
from twdissect.redact.redactor import Redactor


def layer_of(*fields):
    return type(Layer)("Probe", (Layer,), {"fields_desc": list(fields)})


def decoded(layer, data, display=OPEN):
    return decoder(layer, display)(bytes.fromhex(data), 0)


POINT = layer_of(U8("x"), I8("y"))
LOGIN = layer_of(U8("id"), Bytes("key", 4).secret())
CASES = [
    ([U16("a"), U16BE("b"), I16("c")], "0102 0102 feff", {"a": 0x201, "b": 0x102, "c": -2}),
    ([U32("a"), I32("b")], "ffffffff ffffffff", {"a": 2**32 - 1, "b": -1}),
    ([U64("a"), I64("b")], "ff" * 16, {"a": str(2**64 - 1), "b": -1}),
    ([U64("a", Flags("x y"))], "03" + "00" * 7, {"a": ["x", "y"]}),
    ([U8("a"), U8("b").when("a", 0), U8("c").when("b", 2)], "01", {"a": 1}),
    ([U8("a"), U8("b").when("a", 0), Bytes("c", "b"), Array(U8("d"), "b")], "01", {"a": 1, "c": "", "d": []}),
    ([F32("a"), F32("b")], "cdcccc3d 0000807f", {"a": 0.1, "b": "inf"}),
    ([U8("a", Names("x y")), U8("b", Names("x y"))], "01 07", {"a": "y", "b": 7}),
    ([U8("a", Flags("x y")), U8("b", Flags("x y"))], "02 05", {"a": ["y"], "b": ["x", "0x4"]}),
    ([U8("a", BOOLEAN), U8("b", BOOLEAN), U8("c", HUNDREDTHS)], "01 02 32", {"a": True, "b": 2, "c": 0.5}),
    ([Bits("a", "xx......"), Bits("b", "..xxxxxx xxxxxxxx", closes=True)], "8102", {"a": 2, "b": 0x102}),
    ([Text("name_"), Text("b")], "6100 ff00", {"name": "a", "b": "\ufffd", "b_hex": "ff"}),
    ([U8("size").framing(), Bytes("a", "size"), Bytes("b")], "01 aa bbcc", {"a": "aa", "b": "bbcc"}),
    ([Address("a"), Address("b", 16)], "0a000001" + "00" * 15 + "01", {"a": "10.0.0.1", "b": "::1"}),
    ([U8("n"), Array(Nested("a", POINT), "n")], "01 05ff", {"n": 1, "a": [{"x": 5, "y": -1}]}),
    ([Array(U8("a"), 2), Array(Text("b"))], "0102 6100 00", {"a": [1, 2], "b": ["a", ""]}),
    ([U8("a"), U8("b").when("a", 1), U8("c").when_set("a", 2)], "02 09", {"a": 2, "c": 9}),
    ([U8("a").quiet(), U8("b").quiet(), U8("c").optional()], "00 01", {"b": 1}),
    (
        [U8("a"), Nested("b", LOGIN), Text("c").optional()],
        "01 02 aabbccdd",
        {"a": 1, "b": {"id": 2, "key": "aabbccdd"}},
    ),
    ([Bytes("a", 1), Nested("b", POINT).optional()], "01", {"a": "01"}),
    ([U8("n"), Array(Nested("a", layer_of(Bytes("b", 0))), "n")], "02", {"n": 2, "a": []}),
]


@pytest.mark.parametrize(("fields", "data", "expected"), CASES)
def test_a_layer_reads_and_rebuilds_its_bytes(fields, data, expected):
    layer, raw = layer_of(*fields), bytes.fromhex(data)
    assert decoded(layer, data) == (expected, len(raw), None)
    packet = layer.parse(raw)
    packet.clear_cache()
    assert bytes(packet) == raw


@pytest.mark.parametrize("fields", [case[0] for case in CASES])
def test_the_decoder_agrees_with_scapy_on_any_bytes(fields):
    layer, random = layer_of(*fields), Random(1)
    assert sum(check_agreement(layer, random_bytes(random)[:40]) for _ in range(100)) > 10


def test_damaged_bytes_give_the_fields_so_far():
    fields, end, broken = decoded(layer_of(U8("a"), U32("b")), "01 0203")
    assert (fields, end, broken.name) == ({"a": 1}, 1, "b")
    fields, end, broken = decoded(layer_of(Text("a")), "61 c3")
    assert (fields, end, broken.name) == ({"a": "a\ufffd", "a_hex": "61c3"}, 2, "a")


def test_a_count_from_the_wire_allocates_nothing():
    for element in (U8("a"), Text("a")):
        fields, _, broken = decoded(layer_of(U32("n"), Array(element, "n")), "ffffffff 00")
        assert (len(fields["a"]), broken.name) == (1, "a")


def masked(layer, data):
    fields, end, _ = decoded(layer, data.hex(), DisplayOptions())
    fields |= {"extra": data[end:].hex()} if data[end:] else {}
    message = Message("game", 1, "probe", len(data), fields, layer=layer, body=data)
    packets = [
        replace(
            Packet(1, None, None, None, None, None, len(data), "teeworlds", "0.7", {}, data),
            messages=[message],
        )
    ]
    Redactor(Settings(), secret_finder_of).redact(packets)
    return packets[0].messages[0].fields


@pytest.mark.parametrize(
    "field",
    [
        Text("a").secret(),
        Bytes("a", 12).secret(),
        Nested("a", layer_of(Bytes("b", 12).secret())),
        Nested("a", layer_of(Text("b").secret())),
        Array(Text("a").secret(), 2),
        Array(Nested("a", layer_of(Bytes("b", 12).secret()))),
    ],
)
@pytest.mark.parametrize("data", [b"hunter2", b"hunter2\xff", b"hunter2\xff\0\0\0\0"])
def test_a_secret_stays_masked_however_it_is_cut(field, data):
    shown = json.dumps(masked(layer_of(field), data))
    assert "***" in shown
    assert "hunter" not in shown
    assert b"hunter".hex() not in shown


def test_an_empty_password_is_not_masked():
    assert masked(layer_of(Text("a").secret()), b"\0") == {"a": ""}


def test_building_fills_in_counts_and_takes_names():
    layer = layer_of(U8("n").counts("a"), Array(U8("a", Names("x y")), "n"), U8("b", Flags("p q")))
    assert bytes(layer(a=["y", 0], b="p+q")).hex() == "02010003"
    with pytest.raises(ValueError, match="'z' is none of x, y"):
        layer(a=["z"])
    with pytest.raises(ValueError, match="does not fit in 2 bits"):
        bytes(layer_of(Bits("a", "xx......"), Bits("b", "..xxxxxx", closes=True))(a=4))


def test_fixed_size():
    assert [fixed_size(each) for each in (POINT, layer_of(Array(U16("a"), 3)), layer_of(Text("a")))] == [
        2,
        6,
        None,
    ]


FOREIGN = layer_of(
    scapy.BitEnumField("kind", 0, 3, {1: "one"}),
    scapy.FlagsField("flags", 0, 5, ["p", "q"]),
    scapy.LEShortField("a", 0),
    scapy.FieldLenField("size", None, length_of="text", fmt="B"),
    scapy.StrLenField("text", b"", length_from=lambda packet: packet.size),
    scapy.ConditionalField(scapy.ByteEnumField("b", 0, {7: "seven"}), lambda packet: packet.a == 1),
    U8("ours"),
)


def test_scapys_own_fields_are_read_as_scapy_reads_them():
    expected = {"kind": "one", "flags": ["q"], "a": 1, "size": 2, "text": "hi", "b": "seven", "ours": 9}
    assert decoded(FOREIGN, "22 0100 02 6869 07 09") == (expected, 8, None)
    assert decoded(FOREIGN, "22 01")[2].name == "a"
    random = Random(2)
    for _ in range(200):
        data = random.randbytes(1) + bytes([random.randrange(3), 0, random.randrange(4)]) + b"abcdefg"
        packet, (fields, end, _) = FOREIGN(data), decoded(FOREIGN, data.hex())
        assert (fields["a"], fields["text"].encode(), fields["ours"]) == (packet.a, packet.text, packet.ours)
        assert (fields.get("b"), data[end:]) == (packet.b, bytes(packet.payload))


def test_text_cannot_steer_a_terminal():
    assert printable("\x1b[2J\x9b\u202e\n é") == "\\x1b[2J\\x9b\\u202e\\n é"
    assert quoted('a"\\') == '"a\\"\\\\"'
