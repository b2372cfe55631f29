import pytest

from twdissect.outputs.stats.pings import MAX_BUCKETS, PingCounter


def test_a_long_connection_keeps_its_percentiles_and_its_peak_in_few_buckets():
    counter = PingCounter()
    for index in range(10_000):
        counter.add(100, 100 + index * 10, 5 if index == 7500 else index % 1000 / 1000)
    summary, timeline = counter.summary(), counter.timeline()
    assert (summary.median, summary.p95, summary.max) == pytest.approx((0.5, 0.95, 5), rel=0.02)
    assert len(timeline.max) <= MAX_BUCKETS and len(counter.histogram) < 400
    assert timeline.max.index(5) == 75_000 // timeline.step


def test_a_clock_that_jumps_does_no_harm():
    counter = PingCounter()
    for time in (100, 5, 4e9, 101):
        counter.add(100, time, 0.02)
    assert [each for each in counter.timeline().max if each] == [0.02, 0.02]
