"""--load, each time in a process of its own: its layers stay for as long as the process does."""

import json

import pytest

from tests.support import run_apart

IMPORTS = "from twdissect.layers import *\n\n"
HELLO = """class SvHello(GameMessage, id=50):
    fields_desc = [PackedInt("mood", Names("sad glad")), Text("to")]
"""
HELLO_PACKET = "000001 00000001 0006 a401 01 686900"


def decode(tmp_path, source, *options):
    path = tmp_path / "mod.py"
    path.write_bytes(source if isinstance(source, bytes) else source.encode())
    return run_apart("decode", "--as", "0.7", *options, "--load", "mod.py", input=HELLO_PACKET, cwd=tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_new_message_reaches_the_views_and_the_filter(tmp_path, encoding):
    source = (IMPORTS + HELLO).replace("\n", "\r\n").encode(encoding)
    done = decode(tmp_path, source, "--json", "-Y", "sv_hello.mood == glad")
    assert json.loads(done.stdout)["messages"][0]["fields"] == {"mood": "glad", "to": "hi"}
    assert [path.name for path in tmp_path.iterdir()] == ["mod.py"]


def test_scapys_own_fields_are_drawn(tmp_path):
    source = """from scapy.fields import BitField, StrNullField
class SvHello(GameMessage, id=50):
    fields_desc = [BitField("high", 0, 5), BitField("low", 0, 3), StrNullField("to", "")]
"""
    lines = [" ".join(line.split()) for line in decode(tmp_path, IMPORTS + source).stdout.splitlines()]
    assert lines[-4:-1] == ["0000 0... high 0", ".... .001 low 1", '68 69 00 to "hi"']


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ("class SvHello(GameMessage, id=50)\n", "mod.py:3: expected ':'"),
        (HELLO.replace("Text", "Txet"), "mod.py:4: NameError: name 'Txet' is not defined"),
        (HELLO.replace("id=", "v08="), "mod.py:3: TypeError: SvHello has v08="),
        (
            HELLO.replace('Text("to")', 'Bytes("to", "size")'),
            "mod.py:3: SvHello: no earlier field is named 'size'",
        ),
        (HELLO.replace("fields_desc", "field_desc"), "mod.py:3: SvHello: field_desc should be fields_desc"),
        (HELLO.replace('Text("to")', "Text"), "mod.py:3: TypeError: a field of SvHello lacks its name"),
        (HELLO.replace('"to"', '"extra"'), "mod.py:3: SvHello: a field cannot be named extra"),
        (HELLO + '    gist = ("to")', "mod.py:3: SvHello: gist must be a tuple"),
        (HELLO + '    gist = ("too",)', "mod.py:3: SvHello: gist names 'too', which is none of its fields"),
        (
            "class Pin(SnapshotItem, id=50):\n    fields_desc = [PackedInt('pin').secret()]",
            "mod.py:3: Pin: a snapshot item's fields cannot be secret",
        ),
        (
            "class Pins(CG, id=220):\n    fields_desc = [Array(U8('pin'), 'count')]",
            "mod.py:3: no earlier field is named 'count'",
        ),
        (HELLO.replace(", id=50", ""), "mod.py: declares no layer with an id"),
    ],
)
def test_a_mistake_gets_its_line_and_cause(tmp_path, source, line):
    done = decode(tmp_path, IMPORTS + source)
    assert done.returncode == 2 and done.stderr.count("\n") == 1
    assert done.stderr.startswith(f"twdissect: {line}")
