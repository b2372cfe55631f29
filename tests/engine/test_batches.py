"""A batch ends at its count, at its bytes, and where a live source has nothing more."""

from twdissect.capture.records import IDLE, BarePayload
from twdissect.engine.batches import batches


def test_where_batches_end():
    small, large = BarePayload(b"x"), BarePayload(bytes(100))
    source = [small, small, small, small, large, large, small, IDLE, small]
    assert [*batches(source, 3, 100)] == [[small] * 3, [small, large], [large], [small, IDLE], [small]]
