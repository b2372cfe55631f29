"""A second opinion: libtw2's message tables, and what its Wireshark plugin printed for six real captures."""

import json
import re

import pytest

from tests.support import SHARED, needs_shared
from tests.support.teeworlds import faults, messages, packets
from twdissect.fields.foreign import fields_of
from twdissect.fields.registry import DEFAULT
from twdissect.fields.value_formats import BOOLEAN
from twdissect.layers import v06, v07

pytestmark = needs_shared

CONTROL_NAMES = {
    "accept_connection": "connect_accept",
    "ack_accept_connection": "accept",
    "disconnect": "close",
}
KINDS = {"ctrl": "control", "sys": "system", "game": "game", "connless": "connless"}


def test_the_traffic_dumps_have_the_messages_that_libtw2_lists():
    count = 0
    for capture in (SHARED / "public/traffic-dumps").glob("*.pcap"):
        lines = capture.with_suffix(".libtw2.txt").read_text().splitlines()
        for packet, line in zip(packets(capture), lines, strict=True):
            listed = re.findall(r"\b(ctrl|sys|game|connless)\.([\w-]+)", line)
            for message, (kind, name) in zip(packet.messages, listed, strict=True):
                ours = message.id if "-" in name else message.name  # libtw2 leaves some UUIDs raw
                assert (message.kind, ours) == (KINDS[kind], CONTROL_NAMES.get(name, name)), line
                assert message.name != "unknown"
            assert packet.dialect == ("ddnet" if capture.name.startswith("064") else "0.7")
            count += 1
    assert count == 1823


def test_every_snapshot_in_the_traffic_dumps_meets_its_crc():
    captures = list((SHARED / "public/traffic-dumps").glob("*.pcap"))
    assert len(captures) == 6
    for capture in captures:
        snapshots = [message.snapshot for message in messages(packets(capture), "snap_single")]
        assert {snapshot.crc_ok for snapshot in snapshots} == {True}, capture
        assert "unknown" not in {item.name for snapshot in snapshots for item in snapshot.items}
        assert faults(packets(capture)) == []


DIFFERENCES = {
    "teeworlds-0.6": {},
    "teeworlds-0.7.5": {
        "game sv_vote_option_list_add: more fields num_options description": "packed by hand in the game",
        "game sv_game_msg: more fields game_msg_id parameters": "packed by hand in the game",
        "game sv_tune_params: more fields "
        + " ".join(field.name for field in v07.SvTuneParams.fields_desc[32:]): "DDNet's",
        "system input: more fields ping_correction": "the 0.7.5 client packs it, and its server reads it",
        "connless challenge: only ours": "the check by DDNet's master server",
        "item ex: only ours": "DDNet's servers send it to 0.7 clients",
    },
    "ddnet-19.6": {
        "game unused: named sv_extra_projectile": "0.6 servers still have it under this id",
        "game unused: more fields projectile": "the same",
        "game cl_set_team: team lacks all whisper_send whisper_recv": "those are only chat's",
        "item player_info: team lacks all whisper_send whisper_recv": "the same",
        "game sv_teams_state: teams has any length": "servers send 64 or 128",
        "game sv_teams_state_legacy: teams has any length": "the same",
        "system map_details: more fields size url": "the server packs them",
        "system maplist_add: more fields names": "the server packs them",
        "connless request_info_64: only ours": "the old 64-player browsing, which servers still answer",
        "connless info_64: only ours": "the same",
        "connless challenge: only ours": "the master server's check",
        "game sv_map_info: only ours": "newer than 19.6",
        "item map_best_time: only ours": "newer than 19.6",
        "item ddnet_player: more fields finish_time_seconds finish_time_millis": "newer than 19.6",
        "item game_info_ex: more fields min_team_size max_team_size": "newer than 19.6",
        "item ex: only ours": "libtw2 keeps it out of its tables",
    },
}
WRONG_IN_LIBTW2 = {("system", "ping"), ("system", "ping_reply")}  # by two, in 0.6 and DDNet
NOT_IN_LIBTW2 = (".v05", ".version_server")
SECTIONS = {
    "game": "game_messages",
    "system": "system_messages",
    "connless": "connless_messages",
    "item": "snapshot_objects",
}
FIELD_TYPES = {
    "string": "Text", "int32_string": "Decimal", "int32_twstring": "PackedName", "uuid": "Uuid",
    "uint8": "U8", "be_uint16": "U16BE", "data": "Bytes", "rest": "Bytes", "sha256": "Bytes",
    "snapshot_object": "Nested", "packed_addresses": "Array", "serverinfo_client": "Array",
}  # fmt: skip


def name_of(entry):
    return "_".join(entry["name"])


class Spec:
    def __init__(self, name):
        self.tables = json.loads((SHARED / f"public/libtw2-spec/{name}.json").read_text())
        self.objects = {name_of(each): each for each in self.tables["snapshot_objects"]}
        self.enums = {
            name_of(each): {value["value"]: name_of(value) for value in each["values"]}
            for each in self.tables["game_enumerations"] + self.tables["game_flags"]
        }

    def members(self, entry):
        inherited = self.members(self.objects["_".join(entry["super"])]) if "super" in entry else {}
        return inherited | {name_of(member): member["type"] for member in entry["members"]}

    def differences(self, dialect):
        for kind, section in SECTIONS.items():
            ours = dict(DEFAULT.table(dialect, kind))
            for entry in self.tables[section]:
                key = (
                    bytes(entry["id"][4:])
                    if kind == "connless"
                    else entry.get("id_from", {}).get("name", entry["id"])
                )
                if (kind, name_of(entry)) in WRONG_IN_LIBTW2 and dialect != "0.7":
                    key += 2
                yield from (f"{kind} {name_of(entry)}: {each}" for each in self.compare(entry, ours.pop(key)))
            yield from (
                f"{kind} {layer.wire_name}: only ours"
                for layer in ours.values()
                if not layer.__module__.endswith(NOT_IN_LIBTW2)
            )

    def compare(self, entry, layer):
        if layer.wire_name != name_of(entry):
            yield f"named {layer.wire_name}"
        members, fields = self.members(entry), [field for field in fields_of(layer) if not field.is_framing]
        if layer is v06.RconAuth:  # libtw2 calls the name `_unused`
            members = {"name": members.pop("_unused"), **members}
        assert [field.label for field in fields[: len(members)]] == list(members)
        if more := [field.label for field in fields[len(members) :]]:
            yield f"more fields {' '.join(more)}"
        for field in fields[: len(members)]:
            yield from (f"{field.label} {each}" for each in self.compare_type(members[field.label], field))

    def compare_type(self, wanted, field):
        kind = wanted["kind"]
        if kind == "optional":
            assert field.is_optional, field
            yield from self.compare_type(wanted["inner"], field)
        elif kind == "array":
            if field.count != wanted["count"]:
                yield f"has {field.count or 'any'} length"
            if type(field).__name__ != "PackedName":  # to libtw2's older tables, a name is an array of ints
                yield from self.compare_type(wanted["member_type"], field.element)
        else:
            assert FIELD_TYPES.get(kind, "PackedInt") in [base.__name__ for base in type(field).__mro__], (
                field
            )
            assert (kind == "boolean") == (getattr(field, "value_format", None) is BOOLEAN), field
            names = self.enums["_".join(wanted[kind])] if kind in ("enum", "flags") else {}
            if lacking := [
                name for number, name in names.items() if field.value_format.names.get(number) != name
            ]:
                yield f"lacks {' '.join(lacking)}"


@pytest.mark.parametrize(
    ("name", "dialect"),
    [
        ("teeworlds-0.6", "0.6.4"),
        ("teeworlds-0.6", "0.6.5"),
        ("teeworlds-0.7.5", "0.7"),
        ("ddnet-19.6", "ddnet"),
    ],
)
def test_our_tables_differ_from_libtw2s_only_on_purpose(name, dialect):
    assert set(Spec(name).differences(dialect)) == set(DIFFERENCES[name])
