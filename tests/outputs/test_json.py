import json
import runpy

import jsonschema
import pytest

from tests.support import CAPTURES, ROOT, SHARED, needs_shared, run, run_json
from twdissect.layers import Chunk07, ClSay, Header07

SCHEMA = json.loads((ROOT / "docs" / "packet.schema.json").read_text())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)
CAPTURE_FILES = sorted([*CAPTURES.glob("*.pcap"), *(ROOT / "tests" / "data").rglob("*.pcap*")])
MOST_PACKETS = 1000  # of a capture; the longer ones repeat themselves


def shape(value, key=""):
    """What the schema can tell apart, so that packets alike are validated once."""
    if isinstance(value, dict):
        return tuple((name, shape(each, name)) for name, each in value.items())
    if isinstance(value, list):
        return frozenset(shape(each, key) for each in value)
    return (
        value if key in ("game", "dialect", "direction", "kind", "name", "code", "severity") else type(value)
    )


def validate(packets):
    assert packets
    for packet in {shape(packet): packet for packet in packets}.values():
        VALIDATOR.validate(packet)


@pytest.mark.parametrize(
    "capture", [path for path in CAPTURE_FILES if path.stem != "websocket"], ids=lambda path: path.name
)
def test_output_meets_the_schema(capture):
    validate(run_json("read", capture, "-x", "-c", 100 if "long_histories" in capture.name else MOST_PACKETS))


@needs_shared
def test_output_for_the_reference_captures_meets_the_schema():
    captures = [*SHARED.glob("captures/*/*.pcap*"), *SHARED.glob("public/traffic-dumps/*.pcap")]
    validate(
        [
            packet
            for path in captures
            if "busy" not in path.name
            for packet in run_json("read", path, "-c", 300)
        ]
    )


@pytest.mark.parametrize(
    "dialect", ["0.6.4", "0.6.5", "0.7", "ddnet", "metin2", "metin2-gg", "metin2-db", "metin2-16"]
)
def test_output_for_damaged_packets_meets_the_schema(dialect):
    damaged = ["00", "000003 00000001 4005", "ffffffffffff ffff", "10 0001 00000001 fefefe", "03 0900 00 41"]
    validate(run_json("decode", "--as", dialect, input="\n\n".join(damaged)))


def test_the_schema_refuses_what_it_does_not_describe():
    packet = run_json("read", CAPTURES / "wrongpw_065.pcap")[0]
    assert not VALIDATOR.is_valid({**packet, "surprise": 1})
    assert not VALIDATOR.is_valid({**packet, "direction": "up"})


def test_the_schemas_and_the_table_of_notes_are_current():
    generated = runpy.run_path(ROOT / "docs" / "generate.py")["generated"]()
    stale = [path.name for path, text in generated.items() if path.read_text("utf-8") != text]
    assert (len(generated), stale) == (3, []), "run python -m docs.generate"


@needs_shared
def test_a_real_packet():
    capture = SHARED / "public/traffic-dumps/075_tw_dm1_join_chat_walk_disconnect.pcap"
    (packet,) = run_json("read", capture, "-Y", "frame == 77")
    assert packet | {"messages": packet["messages"][:1]} == {
        "frame": 77, "time": 1759567554.294436,
        "src": "127.0.0.1", "sport": 65116, "dst": "127.0.0.1", "dport": 8303, "length": 33,
        "connection": 1, "game": "teeworlds", "dialect": "0.7", "direction": "to_server",
        "header": {"flags": ["compression"], "ack": 10, "num_chunks": 2, "token": "536cc8c2"},
        "messages": [
            {"kind": "game", "id": 24, "name": "cl_say", "size": 9,
             "vital": True, "resend": False, "sequence": 5,
             "fields": {"mode": "all", "target": -1, "message": "hello"}}
        ],
        "notes": [],
    }  # fmt: skip


@pytest.mark.parametrize("text", ["\x7f", "köln \x9b\u202e\u2028 😀"])
def test_controls_are_escaped_and_read_back(text):
    line = run(
        "decode", bytes(Header07() / Chunk07() / ClSay(message=text)).hex(), "--json", "--as", "0.7"
    ).stdout
    assert line[:-1].isprintable()
    assert json.loads(line)["messages"][0]["fields"]["message"] == text
