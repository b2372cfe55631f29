"""What a receiver drops, where it needs no real server to show it: mostly what a server sends."""

import pytest
from scapy.packet import Raw

from tests.support.teeworlds import (
    Game,
    codes,
    dissected,
    each_dialect,
    faults,
    messages,
    renumbered,
    text_of,
)
from twdissect.common.compiled import replace
from twdissect.layers import Chunk06, Control, v06, v07


@pytest.mark.parametrize(
    ("dialect", "client_id", "is_dropped"),
    [("0.6.5", 15, False), ("0.6.5", 16, True), ("0.7", 63, False), ("0.7", 64, True), ("ddnet", 127, False)],
)
def test_a_range_is_the_receivers_own(dialect, client_id, is_dropped):
    game = Game(dialect).enter()
    assert (
        faults(game.server(game.layers.SvChat(client_id=client_id)).read())
        == ["ignored-by-peer"] * is_dropped
    )


@each_dialect
def test_a_message_of_the_clients_from_the_server(dialect):
    game = Game(dialect).enter()
    assert "the server sends cl_kill" in text_of(game.server(game.layers.ClKill()).read(), "ignored-by-peer")


def test_an_input_size_that_counts_numbers():
    game = Game("0.7").enter()
    game.client(game.chunk(v07.Input(ack_snapshot=100, input_size=10)))
    assert "reads only 2 of its numbers" in text_of(game.read(), "ignored-by-peer")


def test_a_number_skipped_within_a_packet():
    game = Game("0.7").enter()
    game.server(game.chunk(v07.SvMotd(), sequence=4), game.chunk(v07.SvMotd(), sequence=6))
    assert "chunk 5 is skipped between two chunks" in text_of(game.read(), "ignored-by-peer")


@each_dialect
def test_an_ack_beyond_the_capture_is_no_fault_until_the_chunk_comes_later(dialect):
    game = Game(dialect).enter().chat(ack=4).chat(ack=4)
    assert codes(game.read()) == []
    assert "chunk 4 is only sent now" in text_of(game.server(game.layers.SvMotd()).read(), "bad-ack")


def test_sequence_numbers_and_acks_wrap_without_a_note():
    game = Game("0.6.4").enter()
    for _ in range(11):
        numbers = [(game.sequence[False] + step) % 1024 for step in range(1, 101)]
        chunks = (bytes([0x40, number >> 2 & 0xF0 | 2, number & 0xFF, 2, 0]) for number in numbers)
        game.server(Raw(b"".join(chunks)), num_chunks=100).sequence[False] = numbers[-1]
        game.client(Control() / v06.KeepAlive(), ack=game.sequence[False])
    assert (game.sequence[False], codes(game.read())) == (79, [])


def test_a_count_of_chunks_that_overflows():
    game = Game("0.6.4").enter()
    game.client(Raw(bytes(Chunk06() / v06.Ping()) * 258), num_chunks=2)
    assert "258 chunks overflowed the 8-bit num_chunks" in text_of(game.read(), "malformed")


def console_game():
    game = Game("0.7").enter().server(v07.RconAuthOn())
    game.client(v07.RconCmd(cmd="sv_rcon_password")).server(v07.RconLine(line="[Console]: Value: SEKRET"))
    return game.client(v07.RconCmd(cmd="sv_name")).server(v07.RconLine(line="[Console]: Value: my server"))


def lines(found):
    return [each.fields["line"].removeprefix("[Console]: Value: ") for each in messages(found, "rcon_line")]


def test_the_consoles_answer_for_a_secret_setting_is_masked():
    assert lines(console_game().read()) == ["***", "my server"]
    assert lines(console_game().read(show_secrets=True)) == ["SEKRET", "my server"]


@pytest.mark.parametrize("duplicate_of", [None, 15])
def test_it_stays_masked_in_a_late_copy(duplicate_of):
    sent = console_game().sent
    assert lines(dissected(renumbered([*sent, replace(sent[-3], duplicate_of=duplicate_of)])))[-1] == "***"
