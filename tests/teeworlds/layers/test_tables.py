"""Rows of the tables that were held against the games' source, and layers built with no arguments."""

import pytest
from scapy.packet import Raw

from tests.support.snapshots import DATA
from tests.support.teeworlds import DIALECTS, Game, bare, faults, messages, packets
from twdissect.fields.registry import DEFAULT
from twdissect.games.teeworlds.codec.packing import pack_ints
from twdissect.layers import Connless06, Connless07, Tag, ddnet, v06, v07


@pytest.mark.parametrize(
    ("capture", "names"),
    [
        ("ping", ["ping", "ping_reply"]),
        ("challenge_07", ["challenge"]),
        ("version_server", ["request_version", "version", "request_map_list"]),
        ("connless_flag_only", ["request_info"]),
    ],
)
def test_messages_are_named(capture, names):
    found = packets(DATA / f"{capture}.pcap")
    assert ([each.messages[0].name for each in found[-len(names) :]], faults(found)) == (names, [])


def test_the_challenge_of_07_keeps_its_secret():
    assert packets(DATA / "challenge_07.pcap")[0].messages[0].fields == {"secret": "***", "token": "tok"}


@pytest.mark.parametrize(
    ("sent", "name", "fields"),
    [
        (b"gief", "request_info_04", {}),
        (b"gie2\7", "request_info_05", {"token": 7}),
        (b"list\1\2\3\4\x6f\x20", "list_05", {"servers": [{"address": "1.2.3.4", "port": 8303}]}),
        (
            b"vmlsdm1\0\0\0\0\0\xf2\x15\x9e\x6e\0\0\x16\xad",
            "map_list",
            {"maps": [{"name": "dm1", "crc": 0xF2159E6E, "size": 5805}]},
        ),
    ],
)
def test_old_and_rare_connectionless_messages(sent, name, fields):
    message = bare(Connless06() / Raw(b"\xff" * 4 + sent)).messages[0]
    assert (message.name, message.fields) == (name, fields)


def test_ddnet_tells_a_07_client_who_aims():
    game = Game("0.7")
    game.server(game.chunk(v07.SnapSingle() / v07.PlayerInfo(player_flags=0x80)))
    assert game.last().messages[0].snapshot.items[0].fields["player_flags"] == ["aim"]


def test_rcon_auth_starts_with_a_name():
    login = v06.RconAuth(name_="admin", password="x")
    assert bytes(login) == b"admin\0x\0\0"
    fields = Game("ddnet").client(login).last().messages[0].fields
    assert (list(fields), fields["name"]) == (["name", "password", "request_commands"], "admin")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_item_stacked_on_a_snapshot_makes_a_valid_one(dialect):
    for layer in DEFAULT.table(dialect, "item").values():
        game = Game(dialect)
        packet = game.server(game.chunk(game.layers.SnapSingle() / layer() / layer())).last()
        snapshot = packet.messages[0].snapshot
        assert (packet.notes, snapshot.crc_ok) == ([], True), layer
        assert [(each.name, each.id) for each in snapshot.items[-2:]] == [
            (layer.wire_name, 0),
            (layer.wire_name, 1),
        ]


def test_stacked_items_give_the_delta_and_its_crc():
    built = v07.SnapSingle(tick=10) / v07.Pickup(x=1, y=2, type="armor") / v07.Flag(x=5)
    assert bytes(built) == pack_ints([10, 11, 9, 13, 0, 2, 0, 4, 0, 1, 2, 1, 5, 0, 5, 0, 0])
    with pytest.raises(ValueError, match="not an item of ddnet"):
        bytes(ddnet.SnapSingle() / v06.Pickup() / v07.Damage())


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_message_built_with_no_arguments_is_valid(dialect):
    found = []
    for kind in ("system", "game"):
        for layer in DEFAULT.table(dialect, kind).values():
            game = Game(dialect)
            packet = (game.client if layer.wire_direction == "to_server" else game.server)(layer()).last()
            assert (packet.messages[0].name, packet.messages[0].fields.get("extra")) == (
                layer.wire_name,
                None,
            )
            found += [
                note
                for note in packet.notes
                if note.code not in ("ignored-by-peer", "join-stalled")
                or (note.field in packet.messages[0].fields and note.finding != "cl_say has no text")
            ]
    for layer in DEFAULT.table(dialect, "connless").values():
        packet = bare(
            (Connless07 if dialect == "0.7" else Connless06)()
            / Tag(tag=b"\xff" * 4 + layer.wire_ids[dialect])
            / layer()
        )
        assert packet.messages[0].name == layer.wire_name
        found += [note for note in packet.notes if note.code not in ("no-reply", "ambiguous-dialect")]
    assert found == []


def test_the_tunings_that_ddnet_sends_a_07_client():
    sent = messages(packets("mixed_075_and_ddnet_to_ddnet"), "sv_tune_params")
    fields = [each.fields for each in sent if "laser_damage" not in each.fields][-1]
    assert (len(fields), fields["player_hooking"], fields["explosion_strength"]) == (44, 1, 6)
    assert len(v07.SvTuneParams()) == 32
