"""Demos as input: the real clients' and servers' own, and those that we export."""

import gzip
import io
import json
import pickle
import uuid
import zlib

import pytest

import twdissect
from tests.support import run
from tests.support.demos import played
from tests.support.snapshots import DATA, FLAG
from tests.support.teeworlds import FULL, PATHS
from twdissect.engine.recorder import DemoMap
from twdissect.games.teeworlds.codec.item_table import ItemTable
from twdissect.games.teeworlds.codec.packing import pack_ints
from twdissect.games.teeworlds.demos import file_format
from twdissect.model.tree import field_tree

CLIENT_DEMOS = {"ddnet": DATA / "demo_ddnet.demo", "0.7": DATA / "demo_teeworlds_075.demo"}
DDNET_SERVER, SERVER_07 = DATA / "server_ddnet.demo", DATA / "server_teeworlds_075.demo"
DEMO_ITEMS_07 = (13, 14, 15)


def read(data):
    """The packets, and the error after them."""
    packets = []
    try:
        for packet in twdissect.read(io.BytesIO(data)):
            packets.append(packet)
    except twdissect.CaptureError as error:
        return packets, str(error)
    return packets, ""


def ticks_of(packets, without=()):
    snapshots = (each.snapshot for packet in packets for each in packet.messages if each.snapshot)
    return {
        each.tick: {
            key: list(values)
            for key, values in each.state.items.as_dict().items()
            if key >> 16 not in without
        }
        for each in snapshots
    }


def game_messages(packets):
    return [
        (each.name, each.size, each.fields)
        for packet in packets
        for each in packet.messages
        if each.kind == "game" and packet.direction == "to_client" and not each.ignored
    ]


def made_demo(version, *chunks):
    head = file_format.head("0.6 626fce9a778df4d4", DemoMap("dm1", 7), 0, "")
    return head[:7] + bytes([version]) + head[8 : 176 if version == 3 else None] + b"".join(chunks)


def keyframe(tick, values=(1, 2, 0)):
    return file_format.tick_chunk(tick, None) + file_format.snapshot_chunk(ItemTable({FLAG << 16: values}))


@pytest.mark.parametrize("dialect", CLIENT_DEMOS)
def test_a_clients_demo_holds_what_its_capture_does(dialect):
    path = CLIENT_DEMOS[dialect]
    packets, captured = list(twdissect.read(path)), list(twdissect.read(path.with_suffix(".pcap")))
    assert ticks_of(packets) == played(path).ticks
    without = DEMO_ITEMS_07 if dialect == "0.7" else ()
    assert ticks_of(packets, without).items() <= ticks_of(captured).items()
    assert {(each.dialect, each.src, each.dport, len(each.header), len(each.notes)) for each in packets} == {
        (dialect, None, None, 0, 0)
    }
    assert packets[-1].player == captured[-1].player
    assert packets[-1].time == (max(ticks_of(packets)) - min(ticks_of(packets))) / 50
    assert ticks_of(pickle.loads(pickle.dumps(packets[:5]))) == ticks_of(packets[:5])


@pytest.mark.parametrize("dialect", FULL)
def test_an_exported_demo_reads_back_equal_to_its_capture(dialect, tmp_path):
    capture = PATHS[FULL[dialect]]
    demo = run("export", "demo", capture, "-o", tmp_path).stdout.strip()
    packets, captured = list(twdissect.read(demo)), list(twdissect.read(capture))
    assert ticks_of(packets, DEMO_ITEMS_07 if dialect == "0.7" else ()) == ticks_of(captured)
    assert {each.dialect for each in packets} == {"0.6.4" if dialect == "0.6.5" else dialect}
    # The tuning is repeated for seeking, and 0.7 has the players and the rules as items.
    as_items = {"sv_client_info", "sv_client_drop", "sv_game_info", "sv_server_settings", "sv_skin_change"}
    left_out = {"sv_tune_params", "de_client_enter", "de_client_leave", *as_items}
    ours, theirs = (
        [each for each in game_messages(some) if each[0] not in left_out] for some in (packets, captured)
    )
    assert ours == theirs
    assert any(name == "sv_chat" for name, *_ in ours)
    assert all(
        each in game_messages(captured) for each in game_messages(packets) if each[0] == "sv_tune_params"
    )
    tracks = [
        [row.split(",", 1)[1] for row in run("export", "positions", each).stdout.splitlines()]
        for each in (demo, capture)
    ]
    assert tracks[0] == tracks[1]


@pytest.mark.parametrize("path", CLIENT_DEMOS.values())
def test_the_map_and_the_demo_itself_can_be_exported(path, tmp_path):
    own = played(path)
    run("export", "maps", path, "-o", tmp_path)
    assert zlib.crc32((tmp_path / f"{own.name.decode()}.map").read_bytes()) == own.crc
    assert played(run("export", "demo", path, "-o", tmp_path).stdout.strip()).ticks == own.ticks


def test_a_servers_demo_has_each_line_once_and_no_clients_snapshot():
    """Three clients played, the third with 0.7. The lines are those of the server's log."""
    rows = [row.split(",", 3) for row in run("export", "chat", DDNET_SERVER).stdout.splitlines()]
    for player in ("tee1", "tee2", "tee3"):
        lines = [(channel, text[:9]) for _, name, channel, text in rows if name == player]
        assert lines == [("all", text) for text in ("hello all", "nice shot", "good game", "bye for n")]
    packets = list(twdissect.read(DDNET_SERVER))
    assert {0: {}} | ticks_of(packets) == played(DDNET_SERVER).ticks  # messages come before the first tick
    assert {note.severity for packet in packets for note in packet.notes} <= {"info"}
    assert packets[-1].player is None


def test_a_servers_demo_shows_no_password():
    shown = run("read", DDNET_SERVER, "--json", "-x", "--show-secrets").stdout
    masked = run("read", DDNET_SERVER, "--json", "-x").stdout
    for secret in ("let me in", "hunter2secret"):
        for form in (secret, secret.encode().hex()):
            assert (form in shown, form in masked) == (True, False)


def test_a_killed_servers_demo_gives_what_is_whole():
    packets, error = read(SERVER_07.read_bytes())
    assert "cut short at byte 20,480, inside the demo's chunk at byte 20,429" in error
    assert sum(len(each.wire) for each in packets) == 20_429
    assert dict(packets[-1].names) == {0: "tee1", 1: "tee2"}


@pytest.mark.parametrize(("version", "step"), [(3, 0x80 | 40), (4, 0x80 | 40), (5, 0xA0 | 8), (6, 0xA0 | 8)])
def test_each_version_has_its_header_and_its_ticks(version, step):
    moved = file_format.data_chunk(file_format.DELTA, pack_ints([0, 1, 0, FLAG, 0, 5, 0, 0]))
    packets, error = read(
        gzip.compress(made_demo(version, keyframe(100), bytes([step]), moved, bytes([step])))
    )
    size = 40 if version < 5 else 8
    flags = {tick: items[FLAG << 16][0] for tick, items in ticks_of(packets).items()}
    assert (flags, error) == ({100: 1, 100 + size: 6, 100 + 2 * size: 6}, "")


def test_a_mods_item_may_have_another_size():
    moved = file_format.data_chunk(file_format.DELTA, pack_ints([0, 1, 0, FLAG, 0, 0, 0, 0, 1]))
    packets, _ = read(made_demo(4, keyframe(2, (1, 2, 0, 8)), b"\x82", moved))
    assert ticks_of(packets)[4] == {FLAG << 16: [1, 2, 0, 9]}


@pytest.mark.parametrize("byte", [b"\0", b"\xff", b"A"])
def test_reading_goes_on_at_the_whole_snapshot_after_damage(byte):
    data = CLIENT_DEMOS["ddnet"].read_bytes()
    whole = list(twdissect.read(CLIENT_DEMOS["ddnet"]))
    start = sum(len(each.wire) for each in whole[:101])
    packets, error = read(data[:start] + byte * 300 + data[start + 300 :])
    assert f"damaged at byte {start:,}, after tick {max(ticks_of(whole[:101]))}: " in error
    assert ticks_of(packets).items() < ticks_of(whole).items()
    assert (packets[101].messages[0].name, packets[101].notes[0].code) == ("demo_snapshot", "malformed")
    assert packets[-1].time == whole[-1].time


def test_a_demo_that_is_cut_anywhere_says_so():
    data = CLIENT_DEMOS["0.7"].read_bytes()
    for size in (5, 100, 500, *range(6600, 6620)):
        assert f"cut short at byte {size:,}" in read(data[:size])[1]


def test_a_pipe_may_bring_a_byte_at_a_time():
    class Trickle(io.BytesIO):
        def read1(self, size):
            return self.read(1)

    path = CLIENT_DEMOS["0.7"]
    assert ticks_of(twdissect.read(Trickle(path.read_bytes()))) == played(path).ticks


@pytest.mark.parametrize("path", [DDNET_SERVER, CLIENT_DEMOS["0.7"]])
def test_the_field_tree_covers_each_record(path):
    for packet in list(twdissect.read(path))[:40]:
        leaves = [leaf for branch in field_tree(packet) for leaf in branch.leaves()]
        assert sum(leaf.end - leaf.start for leaf in leaves if leaf.buffer.name == "wire") == packet.length


def test_stats_has_a_connection_for_each_demo_and_no_verdict():
    report = json.loads(run("stats", "--json", *CLIENT_DEMOS.values()).stdout)
    assert [each["map"] for each in report["connections"]] == ["harbor", "dm1"]
    unknown = ("client", "server", "cause", "at_fault", "ping", "lost", "entered", "capture_gaps")
    assert {each[key] for each in report["connections"] for key in unknown} == {None}


def test_a_demo_has_no_frames_to_save(tmp_path):
    result = run("read", DDNET_SERVER, "--scrub", "-w", tmp_path / "x.pcap", exit_code=1)
    assert ("holds no network frames" in result.stderr, list(tmp_path.iterdir())) == (True, [])


def test_what_cannot_be_read_is_named():
    namespace = uuid.UUID("e05ddaaa-c4e6-4cfb-b642-5d48e80c0029")
    assert "is a teehistorian file" in read(uuid.uuid3(namespace, "teehistorian@ddnet.tw").bytes + b"{}\0")[1]
    assert "is a demo of version 7" in read(made_demo(7))[1]
    assert "claims a map of 2,130,706,432 bytes" in read(made_demo(4)[:136] + b"\x7f" + made_demo(4)[137:])[1]


def test_filters_name_a_demos_records_and_items():
    expression = 'demo_header.map_name == "dm1" || (demo_snapshot && de_client_info.local)'
    names = [each.messages[0].name for each in twdissect.read(CLIENT_DEMOS["0.7"], filter=expression)]
    assert names == ["demo_header", *["demo_snapshot"] * 3]
