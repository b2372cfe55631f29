"""Each note, beside a case that must not raise it; and how connections end."""

import pytest
from msgspec.structs import replace
from scapy.packet import Raw

from tests.support.teeworlds import (
    CLIENT_TOKEN,
    DIALECTS,
    FULL,
    SERVER_TOKEN,
    Game,
    bare,
    codes,
    datagrams,
    dissected,
    faults,
    messages,
    packets,
    renumbered,
)
from twdissect.layers import Control, Header064, ddnet, v06, v07

each_dialect = pytest.mark.parametrize("dialect", DIALECTS)


def chat(game, text="hi", **header):
    return game.client(game.layers.ClSay(message=text), **header)


def text_of(found, code):
    (text,) = (note.text for packet in found for note in packet.notes if note.code == code)
    return text


@each_dialect
def test_ordinary_play_raises_no_warning(dialect):
    assert codes(chat(Game(dialect)).read()) == []
    assert faults(packets(FULL[dialect])) == []


@pytest.mark.parametrize(
    "capture", ["loss_ddnet", "ipv6_065", "mixed_064_to_065", "mixed_ddnet_to_064", "serverinfo_ddnet"]
)
def test_nor_do_loss_mixed_versions_or_browsing(capture):
    assert faults(packets(capture)) == []


@each_dialect
@pytest.mark.parametrize("snap_length", [20, 54, 200])
def test_a_short_snap_length_is_truncated_and_not_malformed(dialect, snap_length):
    whole = packets(FULL[dialect])
    found = dissected(replace(each, payload=each.payload[:snap_length]) for each in datagrams(FULL[dialect]))
    assert set(faults(found)) == {"truncated"}
    assert [("truncated" in codes([each])) for each in found] == [each.length > snap_length for each in whole]
    assert [(each.dialect, each.direction) for each in found if "connless" not in each.header["flags"]] == [
        (each.dialect, each.direction) for each in whole if "connless" not in each.header["flags"]
    ]


@each_dialect
def test_unknown_message(dialect):
    game = Game(dialect)
    packet = game.client(game.chunk(Raw(b"\1\2"), id=61 << 1)).last()
    assert (codes([packet]), packet.messages[0].name) == (["unknown-message"], "unknown")
    assert (packet.messages[0].id, packet.messages[0].fields) == (61, {"data": "0102"})


@each_dialect
def test_bytes_after_the_last_field_are_extra_and_no_fault(dialect):
    game = Game(dialect)
    packet = game.client(game.layers.ClKill() / Raw(b"\7")).last()
    assert (codes([packet]), packet.messages[0].fields) == ([], {"extra": "07"})


def test_a_bare_packet_that_fits_several_dialects_says_so():
    game = Game("0.6.5")
    twin = game.client(game.chunk(v06.SvMotd(message="hi"))).sent[-1].payload  # its id is the same in 0.7
    assert bare(twin).dialect == "0.6.5"
    assert "0.7" in text_of([bare(twin)], "ambiguous-dialect")
    assert codes([bare(twin, dialect="0.7"), game.last()]) == []


@each_dialect
def test_a_bare_packet_has_its_dialect_or_names_it(dialect):
    for packet in packets(FULL[dialect])[:150]:
        alone = bare(packet.wire)
        assert alone.dialect == dialect or dialect in text_of([alone], "ambiguous-dialect"), packet
    assert codes([bare(packets(FULL[dialect])[0].wire)]) == []


@pytest.mark.parametrize(
    ("padding", "expected"), [(0, ["missing-padding"]), (506, ["missing-padding"]), (508, [])]
)
def test_missing_padding_in_07(padding, expected):
    request = Control() / v07.TokenMessage(response_token=CLIENT_TOKEN, padding=bytes(padding))
    assert codes(Game("0.7", joined=False).client(request, token="ffffffff").read()) == expected


def test_missing_padding_in_065():
    def connect(message):
        packet = Game("0.6.5", joined=False).client(Control(id=1) / message, token=None).last()
        return packet.dialect, codes([packet])

    assert connect(v06.Connect065(padding=bytes(100))) == ("0.6.5", ["missing-padding"])
    assert connect(v06.Connect065()) == ("0.6.5", [])
    assert connect(v06.Connect()) == ("0.6.4", [])


@pytest.mark.parametrize(
    ("dialect", "old_ack"), [("0.6.4", 1029), ("0.6.5", 3077), ("ddnet", 1029), ("0.7", 5)]
)
def test_unused_bits(dialect, old_ack):
    found = chat(Game(dialect), unused=1, ack=5, flags=["token"] * (dialect == "0.6.5")).read()
    assert (codes(found), found[-1].header["ack"]) == (["unused-bits"], 5)
    assert f"0.6.4 would read the ack as {old_ack}" in text_of(found, "unused-bits")


@pytest.mark.parametrize("dialect", ["0.6.5", "0.7", "ddnet"])
def test_token_mismatch(dialect):
    game = Game(dialect)
    game.client(game.layers.ClStartInfo(name_="spoof"), token="01020304")
    game.client(Control() / game.layers.Close(), token="01020304")
    found = chat(game).read()
    assert [faults([each]) for each in found[-3:]] == [["token-mismatch"], ["token-mismatch"], []]
    assert SERVER_TOKEN in text_of(found[-2:], "token-mismatch")
    assert (found[0].conversation.player, found[0].conversation.ending) == (None, "")


def test_065_drops_a_packet_without_its_token():
    found = chat(Game("0.6.5"), token=None).client(Control() / v06.Close(), token=None).read()
    assert (codes(found), found[-1].dialect) == (["token-mismatch"] * 2, "0.6.5")
    assert found[0].conversation.ending == ""


@each_dialect
def test_a_handshake_may_cross_its_own_repeat(dialect):
    game = Game(dialect)
    found = chat(game.send(game.sent[-2].payload).send(game.sent[-2].payload, to_server=False)).read()
    assert (codes(found), {each.connection for each in found}) == ([], {1})


@each_dialect
def test_a_client_that_always_sets_unused_bits_is_still_recognised(dialect):
    bit = 0x40 if dialect == "0.7" else 0x04
    source = [
        replace(each, payload=bytes([each.payload[0] | bit * (each.dport == 8303)]) + each.payload[1:])
        for each in chat(Game(dialect)).sent
    ]
    found = dissected(source)
    assert [(each.dialect, codes([each])) for each in found] == [
        (dialect, ["unused-bits"] * (each.dport == 8303)) for each in source
    ]
    assert (bare(source[-1].payload).dialect, faults([bare(source[-1].payload)])) == (
        dialect,
        ["unused-bits"],
    )


@each_dialect
def test_a_server_may_refuse_a_request_in_064s_way(dialect):
    game = Game(dialect)
    del game.sent[1:]
    found = game.send(Header064() / Control() / v06.Close(reason="Banned"), to_server=False).read()
    assert found[0].conversation.ending == 'The server closed the connection: "Banned".'
    assert codes(found) == ["version-mismatch"] * (dialect == "0.7")


def test_version_mismatch_when_the_server_answers_in_another_version():
    game = Game("0.7", joined=False).client(Control() / v07.TokenMessage(), token="ffffffff")
    found = game.send(Header064() / Control() / v06.Close(reason="go away"), to_server=False).read()
    assert (codes(found), found[-1].dialect) == (["version-mismatch"], "0.6.4")


@pytest.mark.parametrize(
    ("reason", "expected"), [("Wrong version. Server is running '0.6'", ["version-mismatch"]), ("Full", [])]
)
def test_version_mismatch_when_the_server_says_so(reason, expected):
    assert codes(Game("0.6.4").server(Control() / v06.Close(reason=reason)).read()) == expected


@pytest.mark.parametrize(
    ("spoken", "expected"), [("0.7", ["no-reply", "version-mismatch"]), ("0.6.5", ["no-reply"])]
)
def test_version_mismatch_when_the_server_speaks_another_version_to_others(spoken, expected):
    assert codes(dissected(Game(spoken).sent + requests(4, client_port=50001).sent)) == expected


def requests(count, **ports):
    game = Game("0.6.4", joined=False, **ports)
    for _ in range(count):
        game.client(Control() / v06.Connect())
    return game


def test_no_reply_is_said_once_and_not_of_a_few_lost_packets():
    assert "another version" in text_of(requests(9).read(), "no-reply")
    assert codes(requests(3).server(Control() / v06.ConnectAccept()).read()) == []


@each_dialect
def test_a_resent_chunk_is_shown_and_changes_state_once(dialect):
    game = Game(dialect)
    first = game.chunk(game.layers.MapChange(name_="dm1"), sequence=1, resend=1)
    game.server(game.layers.MapChange(name_="dm1")).server(game.layers.MapChange(name_="dm2")).server(first)
    found = game.read()
    assert f"repeats frame {found[-3].frame}" in text_of(found, "resend")
    assert [(each.resend, each.ignored) for each in messages(found, "map_change")][1:] == [
        (False, False),
        (True, True),
    ]
    assert (found[0].conversation.map, found[0].conversation.resends) == ("dm2", 1)


def test_chat_under_loss_counts_once():
    said = messages(packets("loss_ddnet"), "cl_say") + messages(packets("loss_ddnet"), "map_data")
    counted = [(each.name, each.sequence) for each in said if not each.ignored]
    assert len(said) > len(counted) == len({(each.name, each.sequence) for each in said})


@each_dialect
def test_sequence_gap(dialect):
    game = chat(Game(dialect))
    game.sequence[True] += 2
    assert "chunks 2 to 3 are missing" in text_of(chat(game).read(), "sequence-gap")


@each_dialect
def test_sequence_numbers_wrap(dialect):
    game = Game(dialect, joined=False)
    game.sequence[True] = 1021
    found = chat(chat(chat(chat(game)))).read(dialect=dialect)
    assert (codes(found), [each.sequence for each in messages(found)]) == ([], [1022, 1023, 0, 1])


def test_laser_damage_in_a_07_tuning_list():
    found = packets("mixed_075_and_ddnet_to_ddnet")
    flagged = [each.frame for each in found if any("laser_damage" in note.text for note in each.notes)]
    assert flagged == [18]
    old_list = Game("0.7").chunk(Raw(bytes(v06.SvTuneParams())), id=6 << 1)
    assert codes(Game("0.7").server(old_list).read()) == ["removed-in-0.7"]
    assert codes(Game("0.7").server(v07.SvTuneParams()).read()) == []
    assert codes(Game("ddnet").server(ddnet.SvTuneParams()).read()) == []


@pytest.mark.parametrize(
    ("capture", "ending"),
    [
        (
            "wrongpw_065",
            'The server closed the connection before the player had entered the game: "Wrong password".',
        ),
        (
            "fail_064_to_075",
            "The client asked to connect 9 times in 4.0 s, and the capture holds no answer; then it gave up.",
        ),
        (
            "fail_064_to_ddnet_antispoof",
            "The server sent a malformed packet in frame 3; later the client closed the connection "
            'before the player had entered the game: "Timeout".',
        ),
        (
            "token_padding_075",
            "The token request in frame 1 lacked its padding; the server answered only after the padded one "
            "in frame 2, and no connect followed.",
        ),
    ],
)
def test_how_a_failed_connection_ended(capture, ending):
    assert packets(capture)[0].conversation.ending == ending


@each_dialect
def test_how_a_game_ended(dialect):
    game = Game(dialect).client(v06.EnterGame())
    assert game.last().conversation.ending == ""
    game.server(Control() / v06.Close(reason="Kicked\x1b")).client(Control() / v06.Close())
    assert game.last().conversation.ending == 'The server closed the connection: "Kicked\\x1b".'


@each_dialect
def test_a_network_that_doubles_every_packet_raises_no_warning(dialect):
    doubled = renumbered(each for each in datagrams(FULL[dialect]) for _ in range(2))
    assert faults(dissected(doubled)) == []


@pytest.mark.parametrize(("address", "expected"), [("10.0.1.255", ["no-reply"]), ("255.255.255.255", [])])
def test_only_a_broadcast_may_go_unanswered(address, expected):
    requests = renumbered([replace(Game("0.7").sent[0], dst=address)] * 5)
    assert codes(dissected(requests)) == expected
