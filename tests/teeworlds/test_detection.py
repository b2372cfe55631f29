"""Dialect and direction from the bytes alone; and what must not be taken for a game."""

from itertools import chain
from random import Random

import pytest

from tests.support.noise import PROTOCOLS, flows
from tests.support.teeworlds import (
    FULL,
    Game,
    bare,
    check_game,
    codes,
    conversations,
    datagrams,
    dissected,
    each_dialect,
    game_of,
    on_ports,
    packets,
    renumbered,
    text_of,
)
from twdissect.layers import Control, v06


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


def test_as_overrules_detection():
    found = dissected(game_of("full_065")[:50], dialect="0.7")
    assert (
        {each.dialect for each in found},
        len(found),
        conversations(game_of("full_065")[:50], dialect="0.7")[0].evidence,
    ) == (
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


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_other_protocols_are_not_a_game_even_on_its_port(protocol):
    random = Random(protocol.__name__)
    for port in (PROTOCOLS[protocol], 8303):
        noise = [*flows(protocol, random, 400, 1, port), *flows(protocol, random, 60, 10, port)]
        assert len(dissected(renumbered(noise))) < len(noise) / 1000


def test_a_bare_packet_that_fits_several_dialects_says_so():
    game = Game("0.6.5")
    twin = game.server(v06.SvMotd(message="hi")).sent[-1].payload  # its id is the same in 0.7
    assert bare(twin).dialect == "0.6.5"
    assert "0.7" in text_of([bare(twin)], "ambiguous-dialect")
    assert codes([bare(twin, dialect="0.7"), game.last()]) == []


@each_dialect
def test_a_bare_packet_has_its_dialect_or_names_it(dialect):
    for packet in packets(FULL[dialect])[:150]:
        alone = bare(packet.wire)
        assert alone.dialect == dialect or dialect in text_of([alone], "ambiguous-dialect"), packet
    assert codes([bare(packets(FULL[dialect])[0].wire)]) == []
