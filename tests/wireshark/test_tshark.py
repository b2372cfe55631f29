"""The plugin in a real tshark, held against `read --json`."""

import json
import os
import re
import subprocess
from collections import defaultdict

import pytest

from tests.support import CAPTURES, ROOT, frames, needs, run, run_apart, run_json
from twdissect.capture.files import read_files
from twdissect.capture.records import CaptureCounters
from twdissect.engine.game import GAMES
from twdissect.fields.registry import DEFAULT
from twdissect.wireshark.fields import GameFields

pytestmark = needs("tshark", "mergecap", "unshare")

DATA = ROOT / "tests" / "data"
XTEA = CAPTURES / "metin2_xtea_session.pcap"
WRONG_PASSWORD = CAPTURES / "wrongpw_065.pcap"
# Some builds run no Lua as root. In a user namespace, root passes for an ordinary user.
AS_USER = ["unshare", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []
TYPES = {game.name: GameFields(game, DEFAULT).types for game in GAMES}


class Tshark:
    def __init__(self, home, *options):
        if AS_USER and subprocess.run([*AS_USER, "true"]).returncode:
            pytest.skip("needs an ordinary user, or a user namespace")
        self.plugin = home / ".local/lib/wireshark/plugins/twdissect.lua"
        self.environment = {**os.environ, "HOME": str(home), "XDG_CONFIG_HOME": str(home)}
        done = (run_apart if options else run)("wireshark", "install", "--to", self.plugin.parent, *options)
        assert done.stdout.startswith("Wrote"), done.stderr

    def command(self, *arguments):
        return [*AS_USER, "tshark", *map(str, arguments)]

    def __call__(self, capture, *arguments, fails=False):
        command = self.command("-r", capture, *arguments)
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True, timeout=300)
        assert (done.returncode, bool(done.stderr)) == (0, fails), done.stderr
        assert "Lua Error" not in done.stdout
        return done if fails else done.stdout

    def values(self, capture, names, *arguments):
        """By frame and field."""
        fields = [f"-e{name}" for name in {"frame.number", "_ws.lua.error", *names}]
        layers = [
            each["_source"]["layers"] for each in json.loads(self(capture, "-Tjson", *fields, *arguments))
        ]
        return {int(each.pop("frame.number")[0]): comparable(each) for each in layers if len(each) > 1}


@pytest.fixture(scope="module")
def tshark(tmp_path_factory):
    return Tshark(tmp_path_factory.mktemp("home"))


def comparable(fields):
    """Versions differ in how they print truth values and bytes, and a group has no value."""
    for name, values in fields.items():
        game, _, path = name.partition(".")
        kind = TYPES[game][path].name if game in TYPES else "string"
        convert = {
            "bool": lambda value: str(value) not in ("0", "False"),
            "double": lambda value: pytest.approx(float(value)),
            "bytes": lambda value: value.replace(":", "").replace("<MISSING>", ""),
            "int64": int,
        }.get(kind, str)
        fields[name] = [convert(value) for value in values]
    return fields


def leaves(name, value):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from leaves(f"{name}.{key}".lstrip("."), inner)
    elif isinstance(value, list):
        for inner in value:
            yield from leaves(name, inner)
    elif value is not None:
        yield name, value


def json_values(packet):
    yield from leaves(
        "", {key: packet[key] for key in ("frame", "connection", "dialect", "direction", "header")}
    )
    yield from leaves("note", [{key: note[key] for key in ("code", "text")} for note in packet["notes"]])
    for message in packet["messages"]:
        yield from leaves(
            "", {key: message.get(key) for key in ("name", "kind", "size", "vital", "sequence")}
        )
        yield from leaves(message["name"], message["fields"])
        if snapshot := message.get("snapshot"):
            yield from leaves("snapshot", {"tick": snapshot["tick"], "crc_ok": snapshot["crc_ok"]})
            yield from leaves("snapshot.removed", [item["name"] for item in snapshot["removed"]])
            for item in snapshot["items"]:
                yield from leaves(item["name"], [{"id": item["id"]}, item.get("fields")])


def expected_values(capture):
    found = defaultdict(lambda: defaultdict(list))
    for packet in run_json("read", capture):
        for path, value in json_values(packet):
            kind, numbers = TYPES[packet["game"]].get(path, ("unknown", {}))
            if value != "***" or kind == "string":
                found[packet["frame"]][f"{packet['game']}.{path}"].append(numbers.get(value, value))
    return {frame: comparable(dict(fields)) for frame, fields in found.items()}


def names_in(values):
    return {name for fields in values.values() for name in fields}


def differences(found, expected):
    return [
        (frame, name, found.get(frame, {}).get(name), expected.get(frame, {}).get(name))
        for frame in sorted({*found, *expected})
        for name in {*found.get(frame, ()), *expected.get(frame, ())}
        if found.get(frame, {}).get(name) != expected.get(frame, {}).get(name)
    ]


def merged(path, captures):
    subprocess.run(["mergecap", "-a", "-I", "none", "-w", path, *captures], check=True)
    return path


def frames_of(capture):
    found = []
    list(read_files([capture], CaptureCounters(on_frame=found.append)))
    return found


def test_every_shipped_capture_has_the_values_of_the_json(tshark, tmp_path):
    capture = merged(tmp_path / "all.pcapng", sorted(CAPTURES.glob("*.pcap*")))
    expected = expected_values(capture)
    names = names_in(expected)
    assert {"teeworlds.character.x", "metin2.whisper.message", "teeworlds.note.code"} < names
    assert differences(tshark.values(capture, names, "-2"), expected) == []
    # One pass cannot go back to a frame, to add the notes that later frames give it.
    in_one_pass = differences(tshark.values(capture, names), expected)
    assert [each for each in in_one_pass if ".note." not in each[1]] == []
    assert len({each[0] for each in in_one_pass}) < 10


def test_segments_lost_out_of_order_or_damaged(tshark, tmp_path):
    session = frames_of(XTEA)
    data = [index for index, frame in enumerate(session) if frame.datagram.payload]
    own, captures = [frame.data for frame in session], []
    swapped = [(a, b) for a in data for b in data if a < b <= a + 2 and own[a][34:38] == own[b][34:38]]
    variants = [own[:at] + own[at + 1 :] for at in data[19::14]]
    variants += [[*own[:a], *own[a + 1 : b + 1], own[a], *own[b + 1 :]] for a, b in swapped[::3]]
    assert len(variants) > 4
    for host, variant in enumerate(variants, 2):
        moved = [frame[:26] + bytes([127, 0, 0, host] * 2) + frame[34:] for frame in variant]
        captures.append(tmp_path / f"{host}.pcap")
        captures[-1].write_bytes(frames.pcap(moved))
    others = [
        DATA / "metin2" / f"{name}.pcap.gz" for name in ("stray_byte", "packet_too_short", "greeted_later")
    ]
    others += [
        *sorted((DATA / "teeworlds" / "faults").glob("*.pcap")),
        DATA / "snapshots/delta_mistakes_075.pcap",
    ]
    capture = merged(tmp_path / "all.pcapng", captures + others)
    expected = expected_values(capture)
    assert any("gap" in str(fields.get("metin2.note.code")) for fields in expected.values())
    assert differences(tshark.values(capture, names_in(expected), "-2"), expected) == []

    # In one pass, a packet that had to wait is shown in a later frame.
    in_one_pass = tshark.values(capture, ["metin2.frame", "metin2.whisper.message"])
    assert any(fields["metin2.frame"] != [frame] for frame, fields in in_one_pass.items())
    whispers = [
        sorted(text for fields in values.values() for text in fields.get("metin2.whisper.message", ()))
        for values in (in_one_pass, expected)
    ]
    assert whispers[0] == whispers[1] != []


def test_columns_tree_tabs_and_filters(tshark):
    wanted = 'teeworlds.character.x > 300 && teeworlds.character.weapon == "pistol"'
    text = tshark(CAPTURES / "full_075.pcap", "-c70", "-PVx", "-Y", wanted)
    assert re.match(r" *62 .* Teeworlds 0.7 90 input_timing, snap_single tick=252\n", text)
    for row in (
        ".... ..00 0000 0101 = ack: 5",
        'character 0  "cora_7"',
        "x: 447  (+237)",
        "Decompressed (56 bytes)",
    ):
        assert row in text
    without_items = tshark(CAPTURES / "full_075.pcap", "-c70", "-V", "-otwdissect.snapshot_items:false")
    assert "snapshot: tick 252" in without_items
    assert "character" not in without_items


def test_a_field_points_at_its_bytes_and_a_note_is_expert_info(tshark):
    text = tshark(WRONG_PASSWORD, "-Tpdml")
    assert re.search(rf'name="teeworlds.close.reason" .* value="{b"Wrong password".hex()}00"', text)
    text = tshark(CAPTURES / "token_padding_075.pcap", "-qz", "expert")
    assert re.search(r"Errors.*\n=+\n.*\n.* (?i:teeworlds) +.*4 of its 512 bytes", text)


def test_secrets_are_masked_unless_asked_for(tshark):
    logins = [each for packet in run_json("read", XTEA, "--show-secrets") for each in packet["messages"]]
    password = next(each["fields"]["password"] for each in logins if "password" in each["fields"])

    def tree_and_tabs(*options):
        text = tshark(XTEA, "-Vx", *options)
        return text, bytes.fromhex("".join(re.findall(r"^[0-9a-f]{4}  (.{48})", text, re.M))).decode(
            "latin-1"
        )

    assert [password in each for each in tree_and_tabs()] == [False, False]
    assert [password in each for each in tree_and_tabs("-otwdissect.show_secrets:true")] == [True, True]


def test_any_port_link_and_size(tshark, tmp_path):
    connect = frames_of(WRONG_PASSWORD)[0].datagram.payload

    def packet(port, payload=connect):
        return frames.ipv4(frames.udp(payload).replace((8303).to_bytes(2), port.to_bytes(2), 1))

    in_gre = frames.ipv4(b"\0\0\x08\0" + packet(9000), 47)
    capture = tmp_path / "ports.pcap"
    capture.write_bytes(
        frames.pcap(
            [packet(7, bytes(9000)), packet(999, bytes(9000)), packet(5350), packet(998), in_gre, packet(53)],
            link=101,
        )
    )
    assert tshark(capture, "-2", "-Rteeworlds", "-Tfields", "-eudp.dstport").split() == [
        "5350",
        "998",
        "9000",
    ]
    assert tshark(capture, "-dudp.port==53,teeworlds", "-Yteeworlds").count("connect") == 4


@pytest.mark.parametrize("cause", ["missing", "changed", "dead"])
def test_a_child_that_fails_gives_one_message(tmp_path, cause):
    layers, mod = tmp_path / "mod.py", (ROOT / "docs/examples/teeworlds_mod.py").read_text()
    layers.write_text(mod)
    tshark = Tshark(tmp_path, "--load", layers)
    if cause == "missing":
        tshark.plugin.write_text(tshark.plugin.read_text().replace(" -P -m", "-gone -P -m", 1))
    elif cause == "changed":
        layers.write_text(mod + "class Late(GameMessage, id=61): pass")
    else:
        dies = "import os, twdissect.wireshark.channel as c; c.unhexlify = lambda _: os._exit(1)"
        layers.write_text(mod + dies)
    done = tshark(WRONG_PASSWORD, fails=True)
    reason = {
        "missing": "not found",
        "changed": "plugin has other fields",
        "dead": "without a message",
    }[cause]
    assert done.stderr.count("twdissect has stopped") == done.stderr.count(reason) == 1
    assert done.stdout.count(" UDP ") == len(frames_of(WRONG_PASSWORD))


def test_a_live_frame_is_shown_before_the_next_comes(tshark):
    command = tshark.command("-l", "-r-")
    with subprocess.Popen(
        command, env=tshark.environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as live:
        live.stdin.write(frames.pcap())
        for frame in frames_of(WRONG_PASSWORD):
            live.stdin.write(frames.record(frame.data))
            assert b"Teeworlds" in live.stdout.readline()


@pytest.mark.parametrize(
    "name",
    [
        "teeworlds.player",
        "teeworlds.header.ack",
        "teeworlds.vital",
        "teeworlds.cl_say.message",
        "teeworlds.snapshot.tick",
        "teeworlds.character.x",
        "metin2.note.code",
        "metin2.whisper.message",
    ],
)
def test_a_field_is_the_same_when_only_it_is_asked_for(tshark, tmp_path, name):
    capture = merged(
        tmp_path / "both.pcapng", [CAPTURES / "full_075.pcap", XTEA, DATA / "metin2/stray_byte.pcap.gz"]
    )
    columns = f'-ogui.column.format:"No.","%m","Value","%Cus:{name}","Info","%i"'
    alone = tshark(capture, columns, "-Y", name)
    assert alone
    # With -V, the tree has every field.
    whole = tshark(capture, columns, "-Y", name, "-V", "-P", "-O", "none")
    assert alone.splitlines() == re.findall(r"^(.*)\nFrame \d+: ", whole, re.MULTILINE)
