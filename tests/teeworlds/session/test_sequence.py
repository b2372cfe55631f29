"""Sequence numbers: resends, gaps and wrapping."""

from tests.support.teeworlds import Game, codes, each_dialect, messages, packets, text_of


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
    assert (game.conversation().map, game.conversation().resends) == ("dm2", 1)


def test_chat_under_loss_counts_once():
    said = messages(packets("loss_ddnet"), "cl_say") + messages(packets("loss_ddnet"), "map_data")
    counted = [(each.name, each.sequence) for each in said if not each.ignored]
    assert len(said) > len(counted) == len({(each.name, each.sequence) for each in said})


@each_dialect
def test_sequence_gap(dialect):
    game = Game(dialect).chat()
    game.sequence[True] += 2
    assert "chunks 2 to 3 are missing" in text_of(game.chat().read(), "sequence-gap")


@each_dialect
def test_sequence_numbers_wrap(dialect):
    game = Game(dialect, joined=False)
    game.sequence[True] = 1021
    found = game.chat().chat().chat().chat().read(dialect=dialect)
    assert (codes(found), [each.sequence for each in messages(found)]) == ([], [1022, 1023, 0, 1])
