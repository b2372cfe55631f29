"""What matches. Recordings are judged by their JSON, and crafted packets by what was put in them."""

import json
import re

import pytest

import twdissect
from tests.support import CAPTURES, ROOT, SHARED, needs_shared, run, run_apart, run_json
from twdissect.common.compiled import replace
from twdissect.fields.field import MASK
from twdissect.filter import compile_filter, find_field, quote
from twdissect.filter.value_types import BYTES
from twdissect.games.teeworlds.layers.chunks import Chunk06, Chunk07
from twdissect.games.teeworlds.layers.headers import Header064, Header07, HeaderDDNet
from twdissect.games.teeworlds.layers.messages import v06, v07

CHAT = Header07(flags=["compression"], ack=10, token="536cc8c2") / Chunk07(vital=1, sequence=5)
CHAT /= v07.SvChat(mode="team", client_id=2, target_id=-1, message='Grüße "gg" \\o/\t1')
CHAT /= Chunk07() / v07.Input(input={"jump": True, "player_flags": ["chatting", "ready"]})


@pytest.fixture(scope="module")
def chat():
    packet = twdissect.decode(bytes(CHAT), dialect="0.7")
    ends = {"src": "10.1.2.3", "sport": 8303, "dst": "fe80::1", "dport": 50000}
    return replace(packet, frame=77, time=1.5, **ends)


TRUE = r"""
    sv_chat
    sv_chat && input
    cl_say or sv_chat
    cl_say xor sv_chat
    sv_chat ^^ input ^^ vital
    not cl_say AND sv_chat
    sv_chat || input && cl_say
    sv_chat xor input && cl_say
    sv_chat || sv_chat xor sv_chat
    !!sv_chat
    frame==77&&frame eq 0x4d&&frame ne 0b1&&frame == 0115
    frame ge 77 and frame le 77 and frame gt -1 and frame lt 77.5
    frame in {1, 2 70..80}
    frame in {77..77}
    frame not in {1..76}
    time > 1.25 && time < 2e0
    name == input && name !== input && any name != input && any name not in {input}
    name != cl_say && all name in {input, sv_chat} && all size > 1 && sv_chat.mode === team
    cl_say.mode not in {all} && all input.input.player_flags != dead
    name ~ "^SV_"
    name contains _ch
    kind == game && kind == system && id == 3
    vital && vital == false && sequence == 5
    sv_chat.vital && input.id == 20
    sv_chat.mode == team && sv_chat.mode == 2 && sv_chat.mode == "team" && sv_chat.mode > all
    sv_chat.message == "Grüße \"gg\" \\o/\t1"
    sv_chat.message contains '\u00fc\xc3\x9f'
    sv_chat.message contains r"\o/"
    sv_chat.message contains gg
    sv_chat.message matches "\s\d$"
    input.input.jump && input.input.jump == true && input.input.hook == 0
    input.input.player_flags == ready && input.input.player_flags != dead
    input.input.player_flags == 0xa && input.input.player_flags in {dead, chatting}
    header.flags contains compression && header.flags != control
    header.token == 536cc8c2 && header.token == 0x536CC8C2 && header.token == 53:6c:c8:c2
    header.token == "Sl\xc8\302" && header.token contains 6cc8 && header.token contains "Sl"
    dialect == 0.7 && dialect != 0.6.5 && game == teeworlds
    src == 10.1.2.3 && src == 10.0.0.0/8 && dst == FE80:0::1 && addr == fe80::/10
    src in {10.1.2.0..10.1.2.9} && port == 8303 && port == 50000 && port != 1
    frame.number == 77 && frame.time_epoch == 1.5 && time_relative == 0
    udp && udp.port == 50000 && udp.srcport == 8303 && udp.dstport == 50000
    ip && ip.addr == 10.0.0.0/8 && ip.src == 10.1.2.3
"""
FALSE = r"""
    cl_say
    character
    chat.message contains "gg"
    sv_chat xor input
    (sv_chat || input) && cl_say
    not sv_chat or cl_say
    frame in {1..76, 78}
    frame not in {77}
    !(name == input)
    name != input || name === input || name not in {input} || all kind == game
    any cl_say.mode not in {all} || all cl_say.mode == all
    port in {9000..10000}
    cl_say.message != "x"
    sv_chat.team != 1
    sv_chat.mode == all
    sv_chat.mode == 1
    sv_chat.message contains "GG"
    sv_chat.message matches "(?-i:GG)"
    input.vital
    input.input.hook
    resend
    header.flags != compression
    header.token contains 36cc
    header.phase != game
    port != 8303
    addr != 10.1.2.3
    src == fe80::/10
    src < 10.1.0.0/16
    tcp || tcp.port == 8303 || tcp.port != 1 || udp.dstport == 8303
    ipv6 || ipv6.addr || ip.dst == 10.1.2.3
    note || extra || unknown || snapshot
    time
"""


def lines(text):
    return [line.strip() for line in text.strip().split("\n")]


@pytest.mark.parametrize("expression", lines(TRUE))
def test_true(chat, expression):
    assert compile_filter(expression).matches(chat) is True


@pytest.mark.parametrize("expression", lines(FALSE))
def test_false(chat, expression):
    assert compile_filter(expression).matches(chat) is False


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("sv_chat || cl_say", {("sv_chat", "")}),
        ("sv_chat.mode == team || input.input.jump", {("sv_chat", "mode"), ("input", "jump")}),
        ("header.ack == 10 && frame > 1 && !cl_say", {("header", "ack")}),
        ("(sv_chat && cl_say) || name == input", {("input", "")}),
        ("sequence == 5", {("sv_chat", "sequence")}),
        ("sv_chat && cl_say", set()),
    ],
)
def test_highlights_are_what_made_it_match(chat, expression, expected):
    assert compile_filter(expression).highlights(chat) == expected


def test_a_field_gives_its_values_in_order(chat):
    def values(name):
        return [each.value for each in find_field(name).values(chat)]

    assert values("name") == ["sv_chat", "input"]
    assert values("udp.port") == [8303, 50000]
    assert values("input.input.player_flags") == [["chatting", "ready"]]
    assert values("cl_say.message") == values("time_relative") == []


def test_quoted_text_reads_back():
    text = 'ü "a" \\ \n \x1b \x85 \xa0 \xad \u200b \U000e0001'
    packet = twdissect.decode(bytes(Header07() / Chunk07() / v07.ClSay(message=text)), dialect="0.7")
    assert quote(text).isprintable()
    assert compile_filter(f"cl_say.message == {quote(text)}").matches(packet)


def test_a_truth_value_is_one_in_the_dialects_that_send_a_bare_number():
    for team in (0, 1):
        for header, dialect, token in ((Header064, "0.6.4", b""), (HeaderDDNet, "ddnet", b"abcd")):
            wire = bytes(header(flags=[]) / Chunk06() / v06.SvChat(team=team)) + token
            packet = twdissect.decode(wire, dialect=dialect)
            for expression in ("sv_chat.team", "sv_chat.team == true"):
                assert compile_filter(expression).matches(packet) is bool(team)


def test_pasted_bytes_have_no_address():
    packet = twdissect.decode(bytes(CHAT), dialect="0.7")
    for expression in ("addr", "port > 0", "src == 0.0.0.0/0", "time > 0", "sport != 1", "port != 1"):
        assert not compile_filter(expression).matches(packet), expression
    assert not compile_filter("time_relative || ip || ipv6 || udp.port != 1").matches(packet)


@pytest.mark.parametrize("name", ["frame", "cl_say"])
def test_time_relative_is_the_time_that_the_views_show(name):
    """Also where && keeps the first packet from the term."""

    def brief(expression):
        shown = run("read", CAPTURES / "full_075.pcap", "-b", "-Y", expression, columns=300).stdout
        return shown.splitlines()

    every = brief(name)
    limit = float(every[len(every) // 2].split()[1]) + 0.0005
    early = brief(f"{name} && time_relative < {limit}")
    assert early == [line for line in every if float(line.split()[1]) < limit] != every


def test_wiresharks_names_keep_to_their_protocol():
    packet = next(iter(twdissect.read(CAPTURES / "metin2_xtea_session.pcap")))
    assert compile_filter("tcp.port == 11032 && !udp.port && !udp").matches(packet)
    packet = replace(packet, src="::1", dst="fe80::1")
    assert compile_filter("ipv6.src == ::1 && ipv6.addr == fe80::/10 && !ip && !ip.addr").matches(packet)


def test_unknown_messages_and_extra_bytes():
    odd = twdissect.decode(bytes(Header07() / Chunk07(id=120) / b"hello"), dialect="0.7")
    assert compile_filter('unknown.data contains "ell" && note == unknown-message').matches(odd)
    longer = twdissect.decode(bytes(Header07() / Chunk07() / v07.RconAuthOn() / b"\x07"), dialect="0.7")
    assert compile_filter("extra == 07 && rcon_auth_on.extra").matches(longer)
    assert not compile_filter("extra").matches(odd)


def test_a_masked_password_cannot_be_guessed():
    wire = bytes(Header07() / Chunk07() / v07.RconAuth(password="hunter2"))
    guess = compile_filter('rcon_auth.password contains "hunt"')
    assert not guess.matches(twdissect.decode(wire, dialect="0.7"))
    assert guess.matches(twdissect.decode(wire, dialect="0.7", show_secrets=True))


def items(shown, name):
    snapshots = (message["snapshot"] for message in shown["messages"] if "snapshot" in message)
    return [item for snapshot in snapshots for item in snapshot["items"] if item["name"] == name]


@pytest.mark.parametrize("full_snapshots", [False, True])
@pytest.mark.parametrize(
    ("capture", "expression", "name", "holds"),
    [
        ("full_075", "character.vel_x > 0", "character", lambda item: item["fields"]["vel_x"] > 0),
        ("full_075", "pickup.type == 2", "pickup", lambda item: item["fields"]["type"] == "grenade"),
        ("full_ddnet", "pickup.type == 2", "pickup", lambda item: item["fields"]["type"] == "weapon"),
        ("full_ddnet", "ddnet_character.id == 0", "ddnet_character", lambda item: item["id"] == 0),
        ("full_ddnet", "unmapped", "unmapped", bool),
    ],
)
def test_an_item_matches_where_the_json_lists_it(capture, expression, name, holds, full_snapshots):
    command = ["read", CAPTURES / f"{capture}.pcap", *["--full-snapshots"] * full_snapshots]
    expected = [each for each in run_json(*command) if any(map(holds, items(each, name)))]
    assert expected
    assert run_json(*command, "-Y", expression) == expected


def test_without_its_base_an_item_is_there_but_has_no_values(captures):
    has_values = compile_filter("character.vel_x")
    wire = [packet.wire for packet in captures["full_075"] if has_values.matches(packet)][-1]
    alone = twdissect.decode(wire, dialect="0.7")
    assert compile_filter("character && character.id == 0").matches(alone)
    assert not has_values.matches(alone)


def test_a_filter_without_items_works_none_out(captures, monkeypatch):
    snapshot = next(
        each.snapshot for packet in captures["full_075"] for each in packet.messages if each.snapshot
    )
    monkeypatch.delattr(type(snapshot), "select")
    assert any(map(compile_filter("snapshot.crc_ok && snapshot.tick > 0").matches, captures["full_075"]))


def leaves(name, value):
    if isinstance(value, dict):
        return [leaf for key, each in value.items() for leaf in leaves(f"{name}.{key}".lstrip("."), each)]
    if isinstance(value, list):
        return [leaf for each in value for leaf in leaves(name, each)]
    return [] if value is None else [(name, value)]


def assert_every_value_finds_its_packet(paths):
    examples = {}
    pairs = (
        pair for path in paths for pair in zip(twdissect.read(path), run_json("read", path), strict=True)
    )
    for packet, shown in pairs:
        found = leaves("note", shown.pop("notes"))
        for message in shown.pop("messages"):
            found += leaves(message["name"], message.pop("fields"))
            for item in (snapshot := message.pop("snapshot", {})).pop("items", []):
                found += leaves(item["name"], {"id": item["id"], **item.get("fields", {})})
            found += leaves("snapshot.removed", [each["name"] for each in snapshot.pop("removed", [])])
            found += leaves("snapshot", snapshot) + leaves("", message)
        for name, value in found + leaves("", shown):
            if value != MASK:
                is_word = isinstance(value, str) and value.isidentifier() and len(value) < 8
                examples[name, value if is_word else type(value), packet.dialect] = value, packet
    for (name, *_), (value, packet) in examples.items():
        field = find_field(name)
        assert (name, value) in leaves(name, [each.value for each in field.values(packet)])
        is_bytes = isinstance(value, str) and value and BYTES in field.types
        expression = f"{name} == {value if is_bytes else json.dumps(value, ensure_ascii=False)}"
        assert compile_filter(expression).matches(packet), expression
    return len(examples)


def test_every_value_in_the_json_finds_its_packet():
    names = ("full_075", "full_ddnet", "serverinfo_ddnet", "token_padding_075", "wrongpw_065")
    assert assert_every_value_finds_its_packet(CAPTURES / f"{name}.pcap" for name in names) > 500


@needs_shared
def test_every_value_in_metin2_json_finds_its_packet():
    paths = sorted((SHARED / "captures/metin2").glob("*.pcap"))
    assert assert_every_value_finds_its_packet(paths) > 100


def test_the_manuals_examples_find_something(captures):
    manual = (ROOT / "docs/filters.md").read_text(encoding="utf-8")
    examples = re.findall(r"^\| `(.+?)` \|", manual.partition("## Names")[0], re.MULTILINE)
    packets = [packet for each in captures.values() for packet in each]
    assert len(examples) > 10
    for example in examples:
        assert 0 < sum(map(compile_filter(example).matches, packets)) < len(packets), example
    path, expression = re.search(r"twdissect read (\S+) -b -Y '(.+)'", manual).groups()
    assert "brb, coffee" in run("read", ROOT / path, "-b", "-Y", expression).stdout


def test_the_command_line_shows_only_what_matches():
    shown = run_json("read", CAPTURES / "full_075.pcap", "-Y", "cl_say")
    assert [each["frame"] for each in shown] == [152, 188, 210]


def test_a_loaded_layer_can_be_named(tmp_path):
    mod = tmp_path / "mod.py"
    mod.write_text(
        "from scapy.fields import ByteEnumField, ShortField\n"
        "from twdissect.layers import GameMessage\n"
        "class SvPrize(GameMessage, id=60):\n"
        "    fields_desc = [ByteEnumField('ware', 0, {7: 'hat'}), ShortField('coins', 0)]\n"
    )
    wire = bytes(Header07() / Chunk07(id=120) / b"\x07\x00\x09").hex()
    expression = "sv_prize.ware == hat && sv_prize.ware == 7 && sv_prize.coins > 8"
    result = run_apart("decode", wire, "--as", "0.7", "-b", "-Y", expression, "--load", mod)
    assert "sv_prize" in result.stdout, result.stderr
