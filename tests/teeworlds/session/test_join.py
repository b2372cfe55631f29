"""The steps of a join, and who owes the next."""

import pytest

from tests.support.teeworlds import (
    FULL,
    Game,
    codes,
    conversations,
    dissected,
    each_dialect,
    faults,
    game_of,
    text_of,
    verdict,
)
from twdissect.layers import Control, v06


def idle(game, seconds):
    for _ in range(seconds):
        game.client(Control() / v06.KeepAlive()).server(Control() / v06.KeepAlive())
    return game


@each_dialect
def test_a_capture_may_end_at_any_step_of_a_healthy_join(dialect):
    source = game_of(FULL[dialect])
    verdicts = [conversations(source[:end])[0].entered for end in range(3, 40)]
    assert verdicts == sorted(verdicts) and (verdicts[0], verdicts[-1]) == (False, True)
    assert all(faults(dissected(source[:end])) == [] for end in range(1, 40))
    assert verdict(source[:6]).ending.startswith("The capture ends during the join: the")


@each_dialect
def test_entered_is_unknown_without_the_join(dialect):
    assert conversations(game_of(FULL[dialect])[100:])[0].entered is None


@pytest.mark.parametrize(
    ("steps", "owed"),
    [
        (0, "the client owes info"),
        (1, "the server owes map_change"),
        (2, "the client owes ready"),
        (3, "the server owes con_ready"),
        (4, "the client owes cl_start_info"),
        (5, "the server owes sv_ready_to_enter"),
        (6, "the client owes enter_game"),
        (7, "the server owes a first snapshot"),
    ],
)
def test_a_join_that_stops_is_noted_once(steps, owed):
    game = Game("0.7").enter()
    del game.sent[4 + steps :]
    game.acks = {True: steps // 2, False: (steps + 1) // 2}
    found = idle(game, 9).read()
    assert text_of(found, "join-stalled").startswith(owed)
    assert (faults(found), game.conversation().entered) == (["join-stalled"], False)
    assert game.verdict()[:2] == ("join-stalled", owed.split()[1]) and owed in game.verdict().ending


def test_a_slow_join_that_goes_on_has_entered():
    game = idle(Game("0.7"), 5).enter()
    assert (faults(game.read()), game.conversation().entered) == (["join-stalled"], True)
    assert game.verdict().cause is None


def test_a_join_that_falls_silent_is_the_ending():
    assert verdict(Game("ddnet").sent, quiet=30) == (
        "join-stalled",
        None,
        "The join stalled: the client owes the handshake's accept. "
        "Nothing came after frame 2, for the last 30.0 s of the capture.",
    )


def test_a_refusal_names_the_step_and_the_reason():
    game = Game("0.6.5").client(v06.Info()).server(Control() / v06.Close(reason="Wrong password"))
    assert text_of(game.read(), "join-stalled").startswith("refused after info")
    assert game.conversation().entered is False


def test_leaving_during_a_change_of_map_is_no_fault():
    game = Game("0.6.5").enter().server(v06.MapChange()).chat().client(Control() / v06.Close())
    assert (codes(game.read()), game.conversation().entered) == ([], True)


@pytest.mark.parametrize(("is_ddnet", "expected"), [(True, []), (False, ["ignored-by-peer"])])
def test_only_a_ddnet_client_may_enter_twice(is_ddnet, expected):
    game = Game("ddnet").enter()
    if is_ddnet:
        game.client(game.layers.RconCmd(cmd="crashmeplx"))
    assert faults(game.client(v06.EnterGame()).read()) == expected


def test_a_client_that_keeps_asking_although_it_is_answered():
    game = Game("ddnet")
    for _ in range(7):
        game.join()
    assert text_of(game.read(), "join-stalled").startswith("the client owes the handshake's accept")
