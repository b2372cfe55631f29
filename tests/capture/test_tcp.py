import itertools
import pickle
import random

import pytest

from twdissect.capture.net.tcp import (
    ACK,
    FIN,
    MAX_HELD_BYTES,
    MAX_HELD_SEGMENTS,
    MAX_SEGMENTS_AFTER_ACK,
    RST,
    SYN,
    TcpStream,
)
from twdissect.capture.records import Segment

CLIENT, SERVER = True, False
frame_numbers = itertools.count(1)


def segment(sequence, payload=b"", flags=ACK, ack=0, length=None):
    ends = "10.0.0.1", 1, "10.0.0.2", 2
    length = len(payload) if length is None else length
    return Segment(next(frame_numbers), 0.0, *ends, payload, length, sequence % 2**32, ack % 2**32, flags)


def opened(client=100, server=500):
    """A stream whose first bytes have these sequence numbers."""
    stream = TcpStream()
    stream.feed(segment(client - 1, flags=SYN), CLIENT)
    stream.feed(segment(server - 1, flags=SYN | ACK, ack=client), SERVER)
    return stream


def runs(pieces):
    return [(piece.missing, piece.data) for piece in pieces]


@pytest.mark.parametrize("seed", range(100))
def test_any_cutting_order_and_repetition_gives_the_same_bytes(seed):
    rng = random.Random(seed)
    starts = {
        side: rng.choice([rng.randrange(2**32), 2**32 - rng.randrange(300)]) for side in (CLIENT, SERVER)
    }
    sent = {side: rng.randbytes(rng.randint(20, 600)) for side in starts}
    segments = []
    for side, data in sent.items():
        cuts = [0, *sorted(rng.sample(range(len(data)), 15)), len(data)]
        spans = [*itertools.pairwise(cuts), *(sorted(rng.sample(cuts, 2)) for _ in range(rng.randrange(6)))]
        segments += [(segment(starts[side] + a, data[a:b], ack=starts[not side]), side) for a, b in spans]
        segments.append((segment(starts[side] + len(data), flags=FIN), side))
    rng.shuffle(segments)

    stream = opened(starts[CLIENT], starts[SERVER])
    pieces = [piece for arrival in segments for piece in stream.feed(*arrival)]
    assert {side: b"".join(p.data for p in pieces if p.forward == side) for side in sent} == sent
    assert not any(piece.missing for piece in pieces)
    assert (stream.closed, stream.held_bytes, stream.flush()) == (True, 0, [])


@pytest.mark.parametrize("seed", range(50))
def test_with_losses_every_byte_keeps_its_place(seed):
    rng = random.Random(seed)
    data, stream, pieces, kept = rng.randbytes(1000), opened(), [], 0
    for start in range(0, 1000, 10):
        captured = rng.choice([10, 10, 10, 4, 0, None])
        if captured is not None:
            kept += captured
            pieces += stream.feed(segment(100 + start, data[start : start + captured], length=10), CLIENT)
        pieces += stream.feed(segment(500, ack=110 + start), SERVER)
    pieces += stream.feed(segment(1100, flags=FIN), CLIENT) + stream.flush()

    position = 0
    for piece in pieces:
        position += piece.missing + len(piece.data)
        assert data[:position].endswith(piece.data)
        position += piece.cut
    assert (position, sum(len(piece.data) for piece in pieces)) == (1000, kept)


def test_early_bytes_belong_to_the_segment_that_fills_the_hole():
    stream, late = opened(), segment(100, b"abc")
    assert stream.feed(segment(103, b"def"), CLIENT) == []
    [piece] = stream.feed(late, CLIENT)
    assert (piece.segment, piece.forward, piece.data) == (late, CLIENT, b"abcdef")


def test_bytes_past_a_hole_belong_to_their_own_segments_in_capture_order():
    stream = opened()
    arrivals = [(segment(103, b"d"), CLIENT), (segment(502, b"x"), SERVER), (segment(104, b"e"), CLIENT)]
    for arrival in arrivals:
        stream.feed(*arrival)
    pieces = stream.flush()
    assert [(piece.segment, piece.forward) for piece in pieces] == arrivals
    assert runs(pieces) == [(3, b"d"), (2, b"x"), (0, b"e")]


@pytest.mark.parametrize(("ack", "expected"), [(106, [(3, b"def")]), (100, [])])
def test_a_hole_is_given_up_only_once_it_is_acknowledged(ack, expected):
    stream = opened()
    stream.feed(segment(103, b"def"), CLIENT)
    results = [stream.feed(segment(500, ack=ack), SERVER) for _ in range(MAX_SEGMENTS_AFTER_ACK + 1)]
    assert list(map(runs, results)) == [[]] * MAX_SEGMENTS_AFTER_ACK + [expected]


def test_an_acknowledgement_captured_before_its_bytes_loses_nothing():
    stream = opened()
    stream.feed(segment(103, b"def"), CLIENT)
    stream.feed(segment(500, ack=106), SERVER)
    assert runs(stream.feed(segment(100, b"abc"), CLIENT)) == [(0, b"abcdef")]


@pytest.mark.parametrize(("size", "count"), [(1, MAX_HELD_SEGMENTS), (4096, MAX_HELD_BYTES // 4096)])
def test_a_full_buffer_gives_up_the_hole(size, count):
    stream = opened()
    results = [stream.feed(segment(105 + n * size, bytes(size)), CLIENT) for n in range(count + 1)]
    assert not any(results[:-1])
    assert runs(results[-1]) == [(5, bytes(size))] + [(0, bytes(size))] * count


def test_keep_alive_probes_add_nothing():
    stream = TcpStream()
    arrivals = [segment(99), segment(100, b"ab"), segment(101, b"\0"), segment(101), segment(102, b"c")]
    assert [runs(stream.feed(s, CLIENT)) for s in arrivals] == [[], [(0, b"ab")], [], [], [(0, b"c")]]
    assert stream.opener is None


def test_the_opener_and_its_first_byte_are_known_from_the_answer_alone():
    stream = TcpStream()
    stream.feed(segment(499, flags=SYN | ACK, ack=100), True)
    assert stream.opener is False
    assert stream.feed(segment(101, b"b"), False) == []
    assert runs(stream.feed(segment(100, b"a"), False)) == [(0, b"ab")]


def test_a_syn_may_carry_data():
    stream = TcpStream()
    assert runs(stream.feed(segment(99, b"ab", SYN), CLIENT)) == [(0, b"ab")]
    assert runs(stream.feed(segment(102, b"c"), CLIENT)) == [(0, b"c")]


def test_fin_closes_only_when_both_sides_are_whole():
    stream = opened()
    stream.feed(segment(500, flags=FIN), SERVER)
    stream.feed(segment(101, b"b", FIN), CLIENT)
    assert (stream.close.flags, stream.closer, stream.closed) == (FIN, SERVER, False)
    stream.feed(segment(100, b"a"), CLIENT)
    assert stream.closed


def test_the_last_acknowledgement_tells_what_the_capture_lacks_at_its_end():
    stream = opened()
    stream.feed(segment(100, b"ab"), CLIENT)
    assert (stream.is_delivered(100, CLIENT), stream.missing_at_end(CLIENT)) == (False, 0)
    stream.feed(segment(500, flags=ACK, ack=103), SERVER)  # one more may be a FIN
    assert (stream.is_delivered(100, CLIENT), stream.missing_at_end(CLIENT)) == (True, 0)
    stream.feed(segment(500, flags=ACK, ack=110), SERVER)
    assert (stream.missing_at_end(CLIENT), stream.missing_at_end(SERVER)) == (7, 0)


def test_rst_closes_at_once_and_releases_what_was_held():
    stream = opened()
    stream.feed(segment(102, b"c"), CLIENT)
    assert runs(stream.feed(segment(500, b"a reason, not data", RST), SERVER)) == [(2, b"c")]
    assert (stream.close.flags, stream.closer, stream.closed) == (RST, SERVER, True)


def test_only_a_new_syn_restarts():
    stream = opened()
    assert not TcpStream().restarts(segment(99, flags=SYN), CLIENT)
    assert not stream.restarts(segment(99, flags=SYN), CLIENT)
    assert not stream.restarts(segment(499, flags=SYN | ACK, ack=100), SERVER)
    assert not stream.restarts(segment(7000, b"data"), CLIENT)
    assert stream.restarts(segment(7000, flags=SYN), CLIENT)
    stream.feed(segment(100, flags=RST), CLIENT)
    assert stream.restarts(segment(99, flags=SYN), CLIENT)


def test_a_snap_length_is_told_with_the_segment_that_it_cut():
    stream = opened()
    (cut,) = stream.feed(segment(100, b"ab", length=5), CLIENT)
    assert (cut.missing, cut.data, cut.cut) == (0, b"ab", 3)
    assert runs(stream.feed(segment(105, b"f"), CLIENT)) == [(0, b"f")]


def test_an_answer_does_not_overtake_the_question_behind_a_hole():
    stream = opened()
    pieces = stream.feed(segment(503, b"who?", ack=100), SERVER)
    pieces += stream.feed(segment(100, b"me", ack=507), CLIENT)
    for _ in range(MAX_SEGMENTS_AFTER_ACK + 1):
        pieces += stream.feed(segment(507, ack=102), SERVER)
    assert runs(pieces) == [(3, b"who?"), (0, b"me")]


def test_a_pickled_stream_goes_on_where_it_was():
    stream = opened()
    stream.feed(segment(103, b"def"), CLIENT)
    copy = pickle.loads(pickle.dumps(stream))
    for each in (stream, copy):
        assert runs(each.feed(segment(100, b"abc"), CLIENT)) == [(0, b"abcdef")]
