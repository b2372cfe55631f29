"""The recordings, against what their writers say that they wrote."""

import json
import random
from functools import cache

import pytest

from tests.support import needs_shared, run, run_json
from tests.support.metin2 import (
    NAMES,
    RECORDINGS,
    SAMPLE,
    codes,
    essence,
    messages,
    phase,
    recorded_turns,
    recut,
    talk,
    truth,
)
from twdissect import read
from twdissect.games.metin2.crypto import xtea
from twdissect.games.metin2.crypto.keys import MIXING_KEYS, STATIC_KEYS

# The 24 client packets of everyday play, which are held against the recordings field by field.
CORE = {
    1: "login", 2: "attack", 3: "chat", 4: "player_create", 5: "player_destroy", 6: "player_select",
    7: "player_move", 8: "sync_position", 9: "direct_enter", 10: "enter_game", 11: "item_use",
    12: "item_drop", 13: "item_move", 15: "pickup", 16: "quickslot_add", 17: "quickslot_delete",
    18: "quickslot_swap",
    19: "whisper", 20: "item_drop_2", 26: "on_click", 28: "character_position", 29: "script_answer",
    30: "quest_input_string", 31: "quest_confirm",
}  # fmt: skip


def _item(window, cell):
    return {"window": {1: "inventory"}[window], "cell": cell}


# Our fields, from those of the code that wrote the packet.
CORE_FIELDS = {
    "login": lambda f: f,
    "attack": lambda f: {
        "skill": f["SkillMotion"],
        "victim": f["Vid"],
        "crc_process": f["Unknown"][0],
        "crc_file": f["Unknown"][1],
    },
    "chat": lambda f: {
        "type": {0: "talk", 6: "shout"}[f.get("MessageType", f.get("type"))],
        "message": f.get("Message", f.get("text")),
    },
    "player_create": lambda f: {
        "slot": f["Slot"],
        "name": f["Name"],
        "job": f["Class"],
        "shape": f["Appearance"],
        **dict(zip(("con", "int", "str", "dex"), f["Unknown"], strict=True)),
    },
    "player_destroy": lambda f: {"slot": f["Slot"], "code": f["Code"]},
    "player_select": lambda f: {"slot": f.get("Slot", f.get("slot"))},
    "player_move": lambda f: {
        "func": ["wait", "move", "attack", "combo"][f["MovementType"]],
        "arg": f["Argument"],
        "rot": f["Rotation"],
        "x": f["PositionX"],
        "y": f["PositionY"],
        "time": f["Time"],
    },
    "sync_position": lambda f: f,
    "direct_enter": lambda f: f,
    "enter_game": lambda f: {},
    "item_use": lambda f: {"item": _item(f["Window"], f["Position"])},
    "item_drop": lambda f: {"item": _item(f["window"], f["cell"]), "gold": f["gold"]},
    "item_move": lambda f: {
        "from": _item(f["FromWindow"], f["FromPosition"]),
        "to": _item(f["ToWindow"], f["ToPosition"]),
        "count": f["Count"],
    },
    "pickup": lambda f: {"vid": f["Vid"]},
    "quickslot_add": lambda f: {"slot": f["Position"], "type": "item", "index": f["Slot"]["Position"]},
    "quickslot_delete": lambda f: {"slot": f["Position"]},
    "quickslot_swap": lambda f: {"slot": f["Position1"], "other": f["Position2"]},
    "whisper": lambda f: {"to": f["NameTo"], "message": f["Message"]},
    "item_drop_2": lambda f: {
        "item": _item(f["Window"], f["Position"]),
        "gold": f["Gold"],
        "count": f["Count"],
    },
    "on_click": lambda f: {"vid": f["Vid"]},
    "character_position": lambda f: f,
    "script_answer": lambda f: {"answer": f["Answer"]},
    "quest_input_string": lambda f: f,
    "quest_confirm": lambda f: f,
}

# Our name for a field of a GC packet, by its writers' names for it.
GC_FIELDS = {
    "vid": ("Vid", "vid", "virtualId", "TargetVid"),
    "x": ("PositionX", "positionX"),
    "y": ("PositionY", "positionY"),
    "name": ("Name", "playerName", "Player", "ownerName"),
    "message": ("Message", "message"),
    "text": ("Source", "src", "text"),
    "sender": ("NameFrom", "sender"),
    "points": ("Points", "points"),
    "parts": ("Parts", "parts"),
    "level": ("Level", "level"),
    "alignment": ("RankPoints", "rankPoints"),
    "move_speed": ("MoveSpeed", "movementSpeed", "moveSpeed"),
    "angle": ("Angle",),
    "duration": ("Duration", "duration"),
    "vnum": ("ItemId", "vnum", "id"),
    "damage": ("Damage", "damage"),
    "hp_percent": ("Percentage", "healthPercentage"),
    "login_key": ("Key", "key", "login_key"),
    "token": ("Handshake", "token", "id"),
    "port": ("ServerPort",),
    "title": ("title",),
    "owner": ("Vid", "ownerVid"),
    "status": ("status",),
}


@cache
def paired(name):
    """Each packet of the truth file, with our packet and message for it."""
    facts = truth(name)
    packets = list(
        read(RECORDINGS / f"{name}.pcap", show_secrets=True, encoding=facts.get("text_encoding", "cp1252"))
    )
    pairs = []
    for connection in facts["connections"]:
        own = [each for each in packets if connection["client_port"] in (each.sport, each.dport)]
        for kind in "CG", "GC":
            wanted = [e for e in facts["packets"] if (e["conn"], e["dir"]) == (connection["conn"], kind)]
            found = [(packet, each) for packet in own for each in packet.messages if each.kind == kind]
            pairs += ((entry, *ours) for entry, ours in zip(wanted, found, strict=True))
    return packets, pairs


@needs_shared
@pytest.mark.parametrize("name", NAMES)
def test_every_packet_has_its_bytes_its_sequence_byte_and_its_frame(name):
    packets, pairs = paired(name)
    for entry, packet, message in pairs:
        assert (message.id, message.size) == (entry["opcode"], entry["size"])
        assert message.parts[0].data.hex() == entry["hex"]
        assert (message.sequence or None) == (entry["seq"] or None)  # a constant zero reads as padding
        assert packet.frame == entry["frame"] or truth(name)["encryption"] == "xtea"
        assert packet.direction == {"CG": "to_server", "GC": "to_client"}[message.kind]
    assert codes(packets) == (["encrypted"] if name == "handmade_keyagreement" else [])
    frames = [packet.frame for packet in packets]
    assert frames == sorted(set(frames))


@needs_shared
@pytest.mark.parametrize(("opcode", "name"), CORE.items())
def test_the_clients_core_packets_by_name(opcode, name):
    found = [
        (entry, message)
        for capture in NAMES
        for entry, _, message in paired(capture)[1]
        if (entry["dir"], entry["opcode"]) == ("CG", opcode)
    ]
    assert found
    for entry, message in found:
        assert (message.name, message.fields) == (name, CORE_FIELDS[name](entry["fields"]))


@needs_shared
def test_the_servers_fields():
    compared = set()
    for capture in NAMES:
        for entry, _, message in paired(capture)[1]:
            for ours, theirs in GC_FIELDS.items() if entry["dir"] == "GC" else ():
                key = next((each for each in theirs if each in entry["fields"]), None)
                if key and ours in message.fields:
                    wanted = entry["fields"][key]
                    wanted = wanted if isinstance(wanted, str) else pytest.approx(wanted, abs=0.99)
                    assert message.fields[ours] == wanted, (capture, message.name, ours)
                    compared.add(ours)
    assert compared == set(GC_FIELDS)


@needs_shared
@pytest.mark.parametrize("name", NAMES)
def test_cutting_a_recording_anew_changes_nothing(name):
    chance = random.Random(name)
    for turns in recorded_turns(RECORDINGS / f"{name}.pcap"):
        whole = essence(talk(turns))
        for longest in 3, 17, 200, 100_000:
            assert essence(talk(recut(turns, chance, longest))) == whole


def decrypted(sent, is_from_client, packets):
    """One direction of the sample's game connection, opened without the reader's choice of keys."""
    client_key = next(each for each in messages(packets) if each.name == "login2").parts[0].data[-16:]
    if not is_from_client:
        start = sent.index(phase("login")) + 2
        return sent[:start] + xtea.decrypt(sent[start:], xtea.encrypt(client_key, MIXING_KEYS[0].value))
    start = sum(each.size for each in messages(packets, "CG") if each.name == "handshake")
    login, rest = sent[start : start + 56], sent[start + 56 :]
    return sent[:start] + xtea.decrypt(login, STATIC_KEYS[0].value) + xtea.decrypt(rest, client_key)


@pytest.mark.parametrize("longest", [1, 5, 64, 100_000])
def test_the_parts_cover_the_decrypted_stream_once(longest):
    turns = recorded_turns(SAMPLE)[1]
    packets = talk(recut(turns, random.Random(1), longest))
    assert essence(packets) == essence(talk(turns))
    for side, way in (True, "to_server"), (False, "to_client"):
        own = [packet for packet in packets if packet.direction == way]
        parts = [
            part
            for packet in own
            for each in (packet.head, *(m.parts for m in packet.messages))
            for part in each
        ]
        sent = b"".join(data for who, data in turns if who == side)
        assert b"".join(part.data for part in parts) == decrypted(sent, side, packets)


def test_the_sample_opens_without_options():
    packets = run_json("read", SAMPLE)
    said = [m["fields"]["message"] for p in packets for m in p["messages"] if m["name"] == "chat"]
    assert said[0] == "hello from the open set"
    assert not any(packet["notes"] for packet in packets)
    phases = [packet["header"]["phase"] for packet in packets if packet["direction"] == "to_server"]
    assert list(dict.fromkeys(phases)) == ["handshake", "auth", "login", "select", "loading", "game"]


@pytest.mark.parametrize("view", [["--json"], ["--brief"], []])
def test_secrets_are_masked_unless_asked_for(view):
    shown = run_json("read", SAMPLE, "--show-secrets")
    fields = {name: value for p in shown for m in p["messages"] for name, value in m["fields"].items()}
    assert fields["password"] == "Maple-4821"
    output = run("read", SAMPLE, *view).stdout
    assert "aldertest" in output
    for name in "password", "code", "login_key", "client_key":
        assert json.dumps(fields[name]).strip('"') not in output
