"""Dialect and direction from the bytes alone; and what must not be taken for a game."""

import gc
from collections import Counter
from itertools import chain
from random import Random

import pytest
from msgspec.structs import replace

from tests.support.noise import PROTOCOLS, flows, random_bytes
from tests.support.teeworlds import (
    DIALECTS,
    FULL,
    Game,
    codes,
    datagrams,
    dissected,
    faults,
    game_of,
    messages,
    packets,
    renumbered,
)
from twdissect.capture.records import Census
from twdissect.dissector import table as table
from twdissect.dissector.flow import Settings
from twdissect.layers import Control
from twdissect.teeworlds.flow import GameFlow

each_dialect = pytest.mark.parametrize("dialect", DIALECTS)


def on_ports(source, client, server):
    ports = {source[0].sport: client, source[0].dport: server}
    return [replace(each, sport=ports[each.sport], dport=ports[each.dport]) for each in source]


def check_game(found, dialect, client_port):
    assert {each.dialect for each in found} == {dialect}
    assert all((each.direction == "to_server") == (each.sport == client_port) for each in found)
    assert faults(found) == []


@each_dialect
@pytest.mark.parametrize(("client", "server"), [(2221, 27960), (8303, 53)])
def test_ports_do_not_matter(dialect, client, server):
    source = on_ports(game_of(FULL[dialect]), client, server)
    found = dissected(source)
    assert len(found) == len(source)
    check_game(found, dialect, client)


def test_ipv6():
    found = [each for each in packets("ipv6_065") if each.connection == 1]
    assert (found[0].src, len(found) > 300) == ("fd00:77::2", True)
    check_game(found, "0.6.5", found[0].sport)


@pytest.mark.parametrize(
    ("capture", "dialect"),
    [*zip(FULL.values(), FULL, strict=True), ("loss_ddnet", "ddnet"), ("mixed_064_to_065", "0.6.4"),
     ("mixed_ddnet_to_064", "0.6.4"), ("mixed_075_and_ddnet_to_ddnet", "0.7")],
)  # fmt: skip
def test_a_capture_may_start_anywhere(capture, dialect):
    source = on_ports(game_of(capture), 2000, 60000)  # ports that would mislead a guess
    for start in chain(range(1, 24), range(24, len(source) - 3, 13)):
        part = source[start : start + 20]
        found = dissected(part)
        assert len(found) == len(part), start
        check_game(found, dialect, 2000)
        assert codes(found).count("snapshot-base-missing") <= 1, start


@each_dialect
@pytest.mark.parametrize("way", ["sport", "dport"])
def test_a_capture_may_hold_one_direction_only(dialect, way):
    source = [each for each in on_ports(game_of(FULL[dialect]), 2000, 60000) if getattr(each, way) == 2000]
    found = dissected(source)
    assert len(found) == len(source)
    check_game(found[1:], dialect, 2000)


def test_two_dialects_on_one_port():
    found = [each for each in packets("mixed_075_and_ddnet_to_ddnet") if each.connection <= 2]
    assert Counter((each.connection, each.dialect) for each in found) == {(1, "0.7"): 507, (2, "ddnet"): 516}


def test_a_mixed_pair_goes_on_as_064():
    found = [each for each in packets("mixed_ddnet_to_064") if each.connection == 1]
    assert (found[0].dialect, found[0].conversation.dialect) == ("ddnet", "0.6.4")
    check_game(found[1:], "0.6.4", found[0].sport)


@pytest.mark.parametrize("is_closed", [True, False])
@pytest.mark.parametrize("second", DIALECTS)
@pytest.mark.parametrize("first", DIALECTS)
def test_a_client_may_reconnect_from_its_port(first, second, is_closed):
    old, new = (on_ports(game_of(FULL[each]), 50000, 8303) for each in (first, second))
    old, new = old[:70] + old[-1:] * is_closed, new[:70]
    found = dissected(renumbered(old + new))
    assert [(each.connection, each.dialect) for each in found] == [(1, first)] * len(old) + [
        (2, second)
    ] * len(new)
    assert not {"resend", *faults(found)} & set(codes(found))


@each_dialect
def test_a_stray_request_does_not_end_a_running_game(dialect):
    source = game_of(FULL[dialect])
    found = dissected(renumbered([*source[:100], source[0], *source[100:150]]))
    assert ({each.connection for each in found[101:]}, faults(found)) == ({1}, [])


def test_as_overrules_detection():
    found = dissected(game_of("full_065")[:50], dialect="0.7")
    assert ({each.dialect for each in found}, len(found), found[0].conversation.evidence) == (
        {"0.7"},
        50,
        "--as",
    )
    assert "malformed" in codes(found)
    assert dissected(game_of("full_065")[:50], dialect="metin2") == []


@each_dialect
def test_as_with_the_right_dialect_changes_nothing(dialect):
    forced = dissected(datagrams(FULL[dialect]), dialect=dialect)
    assert [(each.direction, each.header, codes([each])) for each in forced] == [
        (each.direction, each.header, codes([each])) for each in packets(FULL[dialect])
    ]


def test_port_keeps_to_a_port_and_tells_the_server():
    games = Game("0.7").sent + Game("ddnet", server_port=9000).sent
    assert {each.dialect for each in dissected(games, ports=frozenset({9000}))} == {"ddnet"}
    game = Game("ddnet", joined=False, client_port=2000, server_port=60000)
    assert (
        game.client(Control() / game.layers.Close()).last(ports=frozenset({60000})).direction == "to_server"
    )


def test_browsing_in_06_says_what_the_wire_leaves_open():
    found = packets("serverinfo_065")
    readings = {(each.messages[0].name, each.dialect, *codes([each])) for each in found}
    assert readings == {
        ("info", "0.6.5"),
        ("request_info", "0.6.4"),
        ("request_info", "0.6.4", "ambiguous-dialect"),
    }
    assert all(each.conversation.is_browsing for each in found)
    assert "ambiguous-dialect" not in codes(packets("full_065"))  # there the game tells


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_other_protocols_are_not_a_game_even_on_its_port(protocol):
    random = Random(protocol.__name__)
    for port in (PROTOCOLS[protocol], 8303):
        noise = [*flows(protocol, random, 400, 1, port), *flows(protocol, random, 60, 10, port)]
        assert len(dissected(renumbered(noise))) < len(noise) / 1000


def test_a_flood_neither_grows_state_nor_evicts_a_game(monkeypatch):
    monkeypatch.setattr(table, "MAX_OTHER_FLOWS", 100)
    monkeypatch.setattr(table, "MAX_GAME_FLOWS", 2)
    monkeypatch.setattr(table, "SWEEP_FLOWS", 100)
    game = game_of("full_075")
    stolen = [game[0].payload, game[150].payload, game[151].payload]  # a request and packets of a game

    def flood(random, index):
        return random.choice([*stolen, random_bytes(random, index)])

    def open_flows():
        gc.collect()
        return sum(type(each) is GameFlow for each in gc.get_objects())

    before, found = open_flows(), []
    source = renumbered([*game[:100], *flows(flood, Random(1), 1500, 1, 8303), *game[100:]])
    for packet in table.dissect(source, Settings(), Census()):
        if packet.frame == 1601:
            assert open_flows() - before <= 201
        found += [packet] * (packet.connection == 1)
    assert len(found) == len(game)
    assert {each.snapshot.crc_ok for each in messages(found, "snap_single")} == {True}
