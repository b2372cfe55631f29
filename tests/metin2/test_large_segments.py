"""A segment of very many messages is decoded in slices, so that they are never all in memory."""

import pytest

from tests.support.metin2 import MOVED, S, dissected, essence, in_game, messages, names, segments
from twdissect.capture.records import BarePayload, CaptureCounters
from twdissect.common.errors import CaptureError
from twdissect.engine import order
from twdissect.engine.flow import Context
from twdissect.engine.table import dissect_in_batches
from twdissect.games.metin2 import flow, pasted
from twdissect.games.metin2.layers import gc
from twdissect.model.settings import Settings

PING = bytes(gc.Ping())


@pytest.fixture
def small_slices(monkeypatch):
    monkeypatch.setattr(flow, "SLICE_BYTES", 100)
    monkeypatch.setattr(order, "MAX_WAITING_BYTES", 50_000)


def test_slices_give_the_same_messages_and_count_the_segment_once(request):
    source = segments([*in_game(), (S, MOVED * 20 + PING * 500), (S, MOVED)])
    whole = dissected(source)
    request.getfixturevalue("small_slices")
    sliced = dissected(source)
    assert len(sliced) > len(whole)
    assert essence(sliced) == essence(whole)
    assert sum(each.length for each in sliced) == sum(each.length for each in whole)


@pytest.mark.parametrize("is_reordered", [False, True])
def test_no_batch_holds_all_messages(small_slices, is_reordered):
    source = segments([*in_game(), *[(S, PING * 1000)] * 2], closes=None)
    if is_reordered:
        source[-2:] = reversed(source[-2:])
    batches = [*dissect_in_batches(source, Context(Settings(), CaptureCounters()))]
    assert sum(names(each).count("ping") for each in batches) == 2000
    assert max(len(messages(each)) for each in batches) <= 300


def test_too_many_messages_behind_a_gap_are_skipped_with_a_warning(monkeypatch):
    monkeypatch.setattr(flow, "MAX_MESSAGES_AT_ONCE", 500)
    source = segments([*in_game(), *[(S, MOVED * 10)] * 20], closes=None)
    del source[-20]
    warnings = []
    assert 500 < names(dissected(source, CaptureCounters(warnings.append))).count("move") < 700
    assert ["behind a gap are skipped" in each for each in warnings] == [True]


def test_a_paste_of_too_many_messages_is_refused(monkeypatch):
    monkeypatch.setattr(pasted, "MAX_MESSAGES", 100)
    assert len(messages(dissected([BarePayload(PING * 100)], dialect="metin2"))) == 100
    with pytest.raises(CaptureError, match="over the limit of 100 messages"):
        dissected([BarePayload(PING * 101)], dialect="metin2")
