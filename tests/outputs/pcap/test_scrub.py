"""`--scrub`: nothing private is left, on the wire or decoded, and the rest reads as before."""

import io
import ipaddress
import json
import random
import re
import struct

import pytest

import twdissect
from tests.support import CAPTURES, SHARED, frames, metin2, needs, needs_shared, run
from tests.support.metin2_source import SERVER, copy_of
from tests.support.saving import frames_of, save, tshark
from tests.support.scripted_games import Capture, Client, DDNetClient, game, packed, signed, system
from tests.support.truth import DATA, each_of, recordings, texts_in
from twdissect.fields.registry import DEFAULT
from twdissect.games.metin2.layers import gc

GAME, XTEA = CAPTURES / "full_ddnet.pcap", CAPTURES / "metin2_xtea_session.pcap"
CASES = DATA / "scrub"
FAULTS = sorted(path for path in (SHARED / "faults").glob("*/*.pcap") if path.stem != "websocket")
RECORDINGS = [
    each for name in ("teeworlds", "metin2") for each in recordings(name) if "busy" not in each.name
]


def packets_of(data, **options):
    return list(twdissect.read(io.BytesIO(data), show_secrets=True, **options))


def all_bytes(data, **options):
    """The file, every packet decompressed or decrypted, and every value that can be read from it."""
    packets = packets_of(data, **options)
    messages = [message for packet in packets for message in packet.messages]
    items = [item for message in messages if message.snapshot for item in message.snapshot.items]
    fields = [each.fields for each in messages + items] + [[each.src, each.dst] for each in packets]
    values = "\0".join(texts_in(fields)).encode()
    parts = (part.data for message in messages for part in message.parts)
    return b"\0".join([data, *(packet.plain for packet in packets), *parts, values])


def outline(data, **options):
    return [
        (
            (packet.time, packet.sport, packet.dialect, packet.direction, packet.connection),
            [(m.name, m.sequence, m.snapshot and m.snapshot.crc_ok) for m in packet.messages],
            [note.code for note in packet.notes],
        )
        for packet in packets_of(data, **options)
    ]


def private_texts(truth):
    info = truth.get("server_info") or {}
    texts = [
        truth.get(key) for key in ("rcon_password", "password_sent", "login", "password", "kicked_player")
    ]
    texts += [text for key in ("rcon_commands", "broadcasts", "auto_chat") for text in truth.get(key, ())]
    texts += [line if isinstance(line, str) else line["text"] for line in truth["chat"]]
    texts += [line.get("peer") for line in truth["chat"] if isinstance(line, dict)]
    texts += [each.get(key) for each in truth["connections"] for key in ("player_name", "name_on_server")]
    texts += [vote[key] for vote in truth.get("votes", ()) for key in ("value", "reason")]
    texts += [text for pair in truth.get("other_logins", ()) for text in pair]
    texts += [info.get("name"), *info.get("players", ())]
    return {text for text in texts if isinstance(text, str) and len(text) > 3}


def private_bytes(recording, original):
    truth = recording.truth
    found = {
        text.encode(code, "ignore")
        for text in private_texts(truth)
        for code in ("utf-8", truth.get("text_encoding", "utf-8"))
    }
    keys = [key for name, key in truth.get("keys", {}).items() if "_to_" in name]
    found |= {form for key in keys for form in (bytes.fromhex(key), key.encode())}
    for frame in frames_of(original):
        hosts = (
            [ipaddress.ip_address(each) for each in (frame.datagram.src, frame.datagram.dst)]
            if frame.datagram
            else []
        )
        found |= {
            form
            for host in hosts
            if not host.is_multicast and "255" not in str(host)
            for form in (host.packed, str(host).encode())
        }
        if frame.link == 1 and any(frame.data[6:12]):
            found.add(frame.data[6:12])
    return found


@each_of(RECORDINGS)
def test_nothing_of_a_truth_file_is_left_and_the_rest_reads_the_same(recording):
    original = recording.capture.read_bytes()
    data, _ = save(original, "--scrub")
    private, left = private_bytes(recording, original), all_bytes(data)
    assert any(each in original for each in private)
    assert [each for each in private if each in left] == []
    assert outline(data) == outline(original)


@needs_shared
@pytest.mark.parametrize("path", FAULTS, ids=lambda path: path.stem)
def test_sick_traffic_stays_as_sick_and_loses_its_secrets(path):
    original = path.read_bytes()
    data, _ = save(original, "--scrub")
    assert (
        re.findall(
            rb"SEKRET|hunter2pw|rconsecret9|topsecret77|Laggy|Smooth|/timeout|selling sword", all_bytes(data)
        )
        == []
    )
    assert outline(data) == outline(original)


@pytest.mark.parametrize("dialect", ["0.6.4", "0.6.5", "0.7", "ddnet"])
@pytest.mark.parametrize("path", [GAME, CAPTURES / "full_075.pcap"], ids=lambda path: path.stem)
def test_a_wrong_dialect_leaks_nothing(path, dialect):
    data, _ = save(path, "--scrub", "--as", dialect)
    assert (
        re.findall(
            rb"opensesame|nice shot|alice|Round two", all_bytes(data) + all_bytes(data, dialect=dialect)
        )
        == []
    )


@pytest.mark.parametrize(
    "path", [GAME, XTEA, DATA / "truth" / "metin2" / "openmt2_session.pcap"], ids=lambda path: path.stem
)
@pytest.mark.parametrize("snap", [None, 90])
def test_lost_and_cut_frames_leak_nothing(path, snap):
    chance = random.Random(path.name)
    kept = [frame.data for frame in frames_of(path) if chance.random() > 0.1]
    data, _ = save(frames.pcap(kept, snap=snap), "--scrub")
    assert packets_of(data)
    assert re.findall(rb"opensesame|nice shot|alice|Maple|aldertest|Aldric|Brynja", all_bytes(data)) == []


def test_numbers_stay_and_each_player_keeps_one_pseudonym():
    def tracks(data):
        rows = run("export", "positions", "-", input=data).stdout.splitlines()[1:]
        return [row.split(",")[:4] + row.split(",")[5:] for row in rows], {row.split(",")[4] for row in rows}

    data, _ = save(GAME, "--scrub")
    assert tracks(data)[0] == tracks(GAME.read_bytes())[0]
    (own,) = {packet.player for packet in packets_of(data)} - {None}
    assert re.fullmatch(r"x+\d+", own)
    assert own in tracks(data)[1]


def test_a_cut_without_its_base_holds_no_name():
    data, _ = save(GAME, "--scrub", "-Y", "frame > 60")
    mid_game = frames.pcap([frame.data for frame in frames_of(GAME)[1::2]])
    name = packed(signed(int.from_bytes(bytes(byte ^ 0x80 for byte in b"alic"))))
    assert name in all_bytes(GAME.read_bytes())
    assert name not in all_bytes(data) + all_bytes(save(mid_game, "--scrub")[0])


def name_words(name):
    data = bytes(byte ^ 0x80 for byte in name.encode().ljust(15, b"\0")) + b"\0"
    return [signed(int.from_bytes(data[at : at + 4])) for at in range(0, 16, 4)]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (0, 2)])
def test_a_snapshot_in_parts_is_scrubbed_in_each_of_them(order):
    names = [f"player {chr(97 + number)}z" for number in range(26)]
    items = [[*name_words(name), *name_words("clan")[:3], *range(10)] for name in names]
    delta = packed(
        0, len(items), 0, *(each for index, item in enumerate(items) for each in (11, index, *item))
    )
    capture, size = Capture(), len(delta) // 3 + 1
    client = DDNetClient(capture)
    for part in order:
        piece = delta[part * size :][:size]
        client.chunk(False, system(5, 2, 3, 3, part, signed(sum(map(sum, items))), len(piece), piece))
    data, _ = save(capture.pcap(), "--scrub")
    assert outline(data) == outline(capture.pcap())
    assert packed(name_words(names[0])[0]) not in data
    assert len(set(packets_of(data)[-1].names.values()) - set(names)) == (26 if len(order) == 3 else 0)


def test_a_crc_that_needs_more_bytes_makes_its_chunk_grow():
    capture, words = Capture(), name_words("alice")
    DDNetClient(capture).snapshot(2, [(11, 0, [*words, *[0] * 12, signed(-sum(words))])])
    before, after = (
        packets_of(data)[-1].messages[0] for data in (capture.pcap(), save(capture.pcap(), "--scrub")[0])
    )
    assert (before.fields["crc"], after.snapshot.crc_ok) == (0, True)
    assert after.size > before.size


def test_unexplained_bytes_are_blanked_and_counted():
    capture = Capture()
    client = Client(capture)
    client.chunk(True, game(99, b"mod's pin"))
    client.chunk(True, game(24, 1, -1, "hi", b"more"))
    data, said = save(capture.pcap(), "--scrub")
    assert re.findall(rb"pin|more", data) == []
    assert "blanked 13 bytes that no field explains" in said
    assert outline(data) == outline(capture.pcap())


def test_a_users_layer_is_scrubbed_too(tmp_path):
    (tmp_path / "mod.py").write_text(
        "from scapy.fields import StrNullField\n"
        "from twdissect.layers import Address, GameMessage, PackedInt, Text\n"
        "class ClAccount(GameMessage, v07=99):\n"
        "    fields_desc = [PackedInt('level'), PackedInt('pin').secret(), Text('mail'), Address('home'),\n"
        "                   StrNullField('motto', '')]\n"
    )
    capture = Capture()
    Client(capture).chunk(True, game(99, 7, 4711, "a@b.example", bytes([10, 0, 0, 2]), "carpe diem"))
    data, _ = save(capture.pcap(), "--scrub", "--load", tmp_path / "mod.py")
    packet = json.loads(
        run(
            "read", "-", "--json", "--show-secrets", "--load", tmp_path / "mod.py", input=data
        ).stdout.splitlines()[-1]
    )
    assert packet["messages"][0]["fields"] == {
        "level": 0, "pin": -7737, "mail": "xxxxxxxxxx1", "home": packet["src"], "motto": "x" * 10,
    }  # fmt: skip
    assert packet["src"] != "10.0.0.2"


def test_the_report_names_what_was_changed_and_kept():
    lines = save(GAME, "--scrub")[1].splitlines()
    assert "twdissect: overwrote 1 secret: rcon_auth.password" in lines
    assert any(line.startswith("twdissect: kept") and "info.version" in line for line in lines)
    assert any(line.startswith("twdissect: zeroed") and "map_data.data" in line for line in lines)
    assert "overwrote 0 secrets" in save(GAME, "--scrub", "-c", "3")[1]


@pytest.mark.parametrize(("name", "is_fork"), [("metin2_fork", True), ("metin2_xtea_session", False)])
def test_the_report_says_when_the_layers_do_not_fit(name, is_fork):
    _, report = save(CAPTURES / f"{name}.pcap", "--scrub")
    assert ("may read differently" in report) == is_fork


def test_comments_of_a_pcapng_go():
    comment = b"\1\0\x08\0hostname"
    data, _ = save(frames.section() + frames.interface(1, comment) + frames.packet(frames.frame()), "--scrub")
    assert b"hostname" not in data
    assert len(packets_of(data)) == 1


@needs("tshark")
@pytest.mark.parametrize(
    "path", [GAME, XTEA, DATA / "teeworlds" / "ipv6_065.pcapng"], ids=lambda path: path.stem
)
def test_tshark_finds_every_checksum_right(path):
    rows = tshark(
        save(path, "--scrub")[0], "udp.checksum.status", "tcp.checksum.status", "ip.checksum.status"
    )
    assert len(rows) == sum(bool(frame.datagram) for frame in frames_of(path))
    assert {"".join(row) for row in rows} <= {"1", "11"}


def fields_named(data, name, **options):
    return [m.fields for packet in packets_of(data, **options) for m in packet.messages if m.name == name]


def test_of_a_forks_own_fields_nothing_stays(tmp_path):
    original, headers = (CASES / "hwid.log").read_bytes(), copy_of(SERVER, tmp_path)
    packets, members = headers / "game" / "packet.h", "BYTE szName[12], byMacAddress[6]; DWORD dwHWID;"
    packets.write_text(packets.read_text().replace("EPrize prize;", members))
    data, _ = save(original, "--scrub", "--headers", headers)
    (before,), (after,) = (fields_named(each, "lottery", headers=headers) for each in (original, data))
    assert bytes(before["name"]).startswith(b"JohnSmith")
    assert re.fullmatch(r"x\d", after.pop("ticket"))
    assert {label: value for label, value in after.items() if value not in (0, [0] * 6, [0] * 12)} == {
        "pin_code": int.from_bytes(b"xxxx")
    }
    assert outline(data, headers=headers) == outline(original, headers=headers)


def test_a_forks_longer_packet_keeps_the_numbers_that_the_classic_packet_has():
    update = struct.pack("<BI5I3B2IIhBI", 19, 77, 1, 2, 3, 4, 5, 100, 100, 0, 0, 0, 9, 0, 0, 0)
    opening = (CASES / "hwid.log").read_text().splitlines()[:-1]
    log = "\n".join([*opening, opening[-1].rpartition(" ")[0] + " " + update.hex(), ""]).encode()
    data, _ = save(log, "--scrub", "--headers", SERVER)
    (after,) = fields_named(data, "character_update", headers=SERVER)
    assert (after["vid"], after["parts"], after["guild"]) == (77, [1, 2, 3, 4, 5], 9)


def test_a_mods_numbers_go_but_for_those_that_framing_needs(tmp_path):
    (mod := tmp_path / "mod.py").write_text(
        "from scapy.fields import BitField, ByteField, IntField, StrLenField\n"
        "from twdissect.layers import Array, Bytes, GameMessage, PackedInt, SnapshotItem\n"
        "class ClMachine(GameMessage, v06=99):\n"
        "    fields_desc = [PackedInt('count'), Array(PackedInt('disks'), 'count'), Bytes('mac', 6),\n"
        "                   BitField('cpu', 0, 4), BitField('gpu', 0, 4), IntField('serial', 0),\n"
        "                   ByteField('size', 0), StrLenField('user', '', length_from=lambda p: p.size)]\n"
        "class Account(SnapshotItem, v06=50):\n"
        "    fields_desc = [PackedInt('number')]\n"
    )
    capture = Capture()
    client = DDNetClient(capture)
    client.chunk(True, game(99, 2, 70000, 5, b"\1\0\3\4\5\6\x57\xde\xad\xbe\xef\3bob"))
    client.snapshot(2, [(50, 0, [1, 4711])], crc_error=-1)  # the 1 is the item's size
    data, _ = save(capture.pcap(), "--scrub", "--load", mod)
    lines = run("read", "-", "--json", "--load", mod, input=data).stdout.splitlines()
    machine, snap = (json.loads(line)["messages"][0] for line in lines[-2:])
    assert machine["fields"] == {
        "count": 2, "disks": [0, 0], "mac": "00" * 6, "cpu": 0, "gpu": 0, "serial": 0, "size": 3,
        "user": "xxx",
    }  # fmt: skip
    assert (snap["snapshot"]["crc_ok"], snap["snapshot"]["items"][0]["fields"]) == (True, {"number": 0})


def test_text_under_the_opcode_of_a_packet_of_numbers_goes():
    original = (CASES / "reused_opcode.log").read_bytes()
    data, _ = save(original, "--scrub")
    assert b"JohnSmith 203.0.113.9" in all_bytes(original)
    assert re.findall(rb"John|Smith|203\.|113\.|\.9", all_bytes(data)[len(data) :]) == []
    assert outline(data) == outline(original)


def test_a_packet_with_an_impossible_length_takes_no_later_packets():
    whisper = b"\x13\x0e\0JohnSmith\0!"  # shorter than its fixed fields
    sent = metin2.marked([*metin2.MOVES[:2], whisper, *metin2.MOVES[2:]])
    original = frames.pcap(map(bytes, metin2.frames([*metin2.in_game(), (metin2.C, sent)])))
    data, _ = save(original, "--scrub")
    assert len(fields_named(data, "player_move")) == len(metin2.MOVES)
    assert outline(data) == outline(original)
    assert b"John" not in all_bytes(data)


def test_a_servers_raw_bytes_become_no_opcode():
    sent = bytes(gc.Guild(sub=2, data=b"\x0b\0\0\0Alicia"))
    data, _ = save(frames.pcap(map(bytes, metin2.frames([*metin2.in_game(), (metin2.S, sent)]))), "--scrub")
    (after,) = fields_named(data, "guild")
    (filler,) = set(bytes.fromhex(after["data"])) - {0}
    assert filler not in DEFAULT.table("metin2", "GC")


@needs_shared
def test_a_forks_guild_packets_draw_no_new_note_without_its_headers():
    original = (SHARED / "public" / "metin2-recorded" / "xtea_classic_series.pcap.zst").read_bytes()
    before, after = (
        [each.time for each in packets_of(data) for note in each.notes if "would start guild" in note.text]
        for data in (original, save(original, "--scrub")[0])
    )
    assert len(before) == 1 and after == before


def test_text_under_the_id_of_a_list_of_numbers_goes():
    capture = Capture()
    Client(capture).chunk(False, game(21, "JohnSmith"))
    assert b"Smith" not in save(capture.pcap(), "--scrub")[0]


def test_the_map_and_what_tells_a_client_or_a_player_go():
    original, data = GAME.read_bytes(), save(GAME, "--scrub")[0]
    assert set("".join(each["data"] for each in fields_named(data, "map_data"))) == {"0"}
    (before,), (after,) = (fields_named(each, "map_change") for each in (original, data))
    assert before["name"].encode() not in all_bytes(data)
    assert after["crc"] == before["crc"]
    assert [set(each["connection_id"]) for each in fields_named(data, "client_version")] == [{"0", "-"}]

    def looks(data):
        messages = [message for packet in packets_of(data) for message in packet.messages]
        items = [item for each in messages if each.snapshot for item in each.snapshot.named("client_info")]
        labels = "country", "color_body", "color_feet"
        return {each.fields.get(label, 0) for each in messages + items for label in labels}

    assert looks(original) != looks(data) == {0}


def test_countries_go_from_a_servers_description():
    data, _ = save(CAPTURES / "serverinfo_ddnet.pcap", "--scrub")
    assert {client["country"] for each in fields_named(data, "info") for client in each["clients"]} == {0}


def test_an_item_that_comes_before_its_ex_item_breaks_no_crc():
    original = (CASES / "late_ex_item.pcap.zst").read_bytes()
    data, _ = save(original, "--scrub")
    assert outline(data) == outline(original)
    before, after = (packets_of(each)[350].messages[-1].snapshot for each in (original, data))
    assert after.state.items[0x7FFC0026] == before.state.items[0x7FFC0026]


def test_a_mac_address_is_not_taken_for_pppoe():
    data, _ = save(CASES / "mac_like_pppoe.pcap", "--scrub")
    assert data.startswith(b"\xd4\xc3\xb2\xa1")
    assert {frame.link for frame in frames_of(data)} == {1}
    assert b"\x88\x64\x40\x12" not in data


def test_pppoe_is_left_out_and_the_link_stays_ethernet():
    plain = frames.frame()
    pppoe = plain[:12] + b"\x81\0\0\7\x88\x64\x11\0\xab\xcd" + (len(plain) - 12).to_bytes(2) + b"\0\x21"
    (saved,) = frames_of(save(frames.pcap([pppoe + plain[14:]]), "--scrub")[0])
    assert (saved.link, saved.data[12:19]) == (1, b"\x81\0\0\7\x08\0\x45")


def test_only_a_subnets_broadcast_address_ends_in_255():
    capture = Capture()
    for host in range(300):
        capture.add(
            (f"10.1.{host // 200}.{host % 200}", 50000), ("10.1.1.255", 8303), b"\xff" * 10 + b"gie3\1"
        )
    packets = packets_of(save(capture.pcap(), "--scrub")[0])
    assert {packet.dst for packet in packets} == {"198.18.0.255"}
    assert len({packet.src for packet in packets if not packet.src.endswith(".255")}) == 300


@pytest.mark.parametrize("options", [(), ("--show-secrets",)])
def test_a_secret_goes_where_it_comes_again_in_a_harmless_field(options):
    capture = Capture()
    client = Client(capture)
    client.chunk(True, system(1, "0.7 802f1be60a05665f", "inactivity", 0x705))
    client.datagram(False, b"\4\0\0mine\4Kicked for inactivity\0")
    data, _ = save(capture.pcap(), "--scrub", *options)
    assert fields_named(data, "close") == [{"reason": "Kicked for xxxxxxxxxx"}]
