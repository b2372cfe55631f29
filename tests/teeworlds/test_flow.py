"""Which connection a datagram belongs to."""

from collections import Counter

import pytest

from tests.support.teeworlds import (
    DIALECTS,
    FULL,
    check_game,
    codes,
    conversations,
    datagrams,
    dissected,
    each_dialect,
    faults,
    game_of,
    on_ports,
    packets,
    renumbered,
)


def test_two_dialects_on_one_port():
    found = [each for each in packets("mixed_075_and_ddnet_to_ddnet") if each.connection <= 2]
    assert Counter((each.connection, each.dialect) for each in found) == {(1, "0.7"): 507, (2, "ddnet"): 516}


def test_a_mixed_pair_goes_on_as_064():
    found = [each for each in packets("mixed_ddnet_to_064") if each.connection == 1]
    assert (found[0].dialect, conversations(datagrams("mixed_ddnet_to_064"))[0].dialect) == ("ddnet", "0.6.4")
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
