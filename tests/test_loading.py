"""--load: changes to what Metin2's packets share, secrets of replaced layers, and late mistakes."""

import pytest

from tests.support import run, run_json
from tests.support.metin2 import SAMPLE, S, in_game
from tests.support.metin2_source import SERVER, traffic_log
from twdissect.layers import gc

RCON_AUTH = "000001 00000001 0009 2d 68756e7465723200"  # 0.7, with "hunter2"


@pytest.fixture
def load(tmp_path):
    def options(source):
        (tmp_path / "mod.py").write_text(f"from twdissect.layers import *\n{source}\n")
        return "--load", tmp_path / "mod.py"

    return options


def last_messages(tmp_path, data, *options):
    packets = run_json("read", traffic_log(tmp_path / "log", [*in_game(), (S, data)]), *options)
    assert [note for packet in packets for note in packet["notes"]] == []
    return packets[-1]["messages"]


@pytest.mark.parametrize(
    ("source", "more"),
    [
        ("define(ITEM_SOCKET_MAX_NUM=6)", 12),
        ("change_fields(structs.Attribute, I32('value'))", 14),
        ("change_fields(structs.Extras, U8('glow'))", 1),
        ("class A(Layer): fields_desc = [U16('type'), I16('value')]\nreplace_layer(structs.Attribute, A)", 7),
        ("change_fields(structs.Attribute, I32('value'))\ndefine(ITEM_ATTRIBUTE_MAX_NUM=10)", 29),
    ],
)
def test_one_change_reaches_every_packet_that_uses_it(tmp_path, load, source, more):
    classic = [bytes(each()) for each in (gc.ItemSet, gc.ItemUpdate, gc.SafeboxSet)]
    found = last_messages(tmp_path, b"".join(each + bytes(more) for each in classic), *load(source))
    assert [each["size"] for each in found] == [len(each) + more for each in classic]
    assert last_messages(tmp_path, classic[0])[0]["size"] == len(classic[0])


def test_a_longer_name(tmp_path, load):
    data = bytes(gc.PartyAdd(pid=1))[:5] + b"N" * 40 + bytes(9)
    (found,) = last_messages(tmp_path, data, *load("define(CHARACTER_NAME_MAX_LEN=48)"))
    assert found["fields"]["name"] == "N" * 40


def test_a_phase_without_names_still_starts_xtea(load):
    shown = run(
        "read", SAMPLE, "--brief", *load("class Phase(GC, id=253): fields_desc = [U8('phase')]")
    ).stdout
    assert ("login2" in shown, "unknown" in shown) == (True, False)


def test_a_file_corrects_the_headers(tmp_path, load):
    options = load("class Winners(GC, id=220): fields_desc = [U8('round')]")
    assert last_messages(tmp_path, b"\xdc\x01", *options, "--headers", SERVER)[0]["name"] == "winners"


@pytest.mark.parametrize("fields", ["Text('password')", "Text('word')", "Bytes('data')", "U8('first')", ""])
def test_a_replaced_teeworlds_layer_keeps_its_secret(load, fields):
    options = load(f"class Auth(SystemMessage, v07=22): fields_desc = [{fields}]")
    for view in "--json", "-V":
        shown = run("decode", "--as", "0.7", RCON_AUTH, view, *options).stdout
        assert ("auth" in shown, "unter" in shown, "756e74" in shown.replace(" ", "")) == (True, False, False)


@pytest.mark.parametrize(
    "source",
    [
        "class Login3(CG, id=111): fields_desc = [FixedText('login', 31), FixedText('password', 17), Bytes('client_key', 16)]",  # noqa: E501
        "class Hello(CG, id=111): fields_desc = [FixedText('who', 31), FixedText('word', 33)]",
        "change_fields(cg.Login3, FixedText('password', 17))",
    ],
)
def test_a_replaced_metin2_layer_keeps_its_secret(load, source):
    shown = run("read", SAMPLE, "--json", "--show-secrets", *load(source)).stdout
    assert ("Maple" in shown, "Maple" in run("read", SAMPLE, "--json", *load(source)).stdout) == (True, False)


LATE = """from scapy.fields import ByteField
class Odd(ByteField):
    def m2i(self, packet, value):
        return value and 1 // 0
class Empire(GC, id=90): fields_desc = [Odd('empire', 0)]"""


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("define(ITEM_SOCKETS=6)", "mod.py:2: ValueError: no constant is named ITEM_SOCKETS"),
        ("define(ITEM_SOCKET_MAX_NUM='6')", "must be a whole number"),
        ("change_fields(gc.ItemSet, U32)", "change_fields takes fields"),
        ("replace_layer(structs.Attribute, 3)", "a layer is needed"),
        ("class Odd(GameMessage, id=24): fields_desc = [Text('a'), Bytes('b', 'a')]", "not a whole number"),
        ("class Login2(CG, id=109): fields_desc = [Array(U32('client_key'), 4)]", "XTEA needs the key"),
        (
            "from scapy.fields import StrLenField as F\n"
            "class Odd(GC, id=230): fields_desc = [U8('size'), F('text', '', length_from=lambda p: p.sise)]",
            "mod.py:3: AttributeError",
        ),
        ("raise SystemExit", "mod.py:2: SystemExit"),
        ("raise ValueError('two\\nlines')", "two lines"),
    ],
)
def test_a_mistake_gets_one_line(load, source, cause):
    said = run("read", SAMPLE, *load(source), exit_code=2).stderr
    assert (said.count("\n"), cause in said) == (1, True), said


@pytest.mark.parametrize("command", [["read"], ["read", "--json"], ["stats"], ["export", "chat"]])
def test_a_mistake_that_shows_only_at_a_packet_gets_one_line(load, command):
    said = run(*command, SAMPLE, *load(LATE), exit_code=2).stderr
    assert (said.count("\n"), "mod.py:5: ZeroDivisionError" in said) == (1, True), said
