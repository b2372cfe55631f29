"""Counters that wait on disk give the same report."""

import pytest

from tests.support import CAPTURES, run
from twdissect.outputs.stats import counter_store


@pytest.mark.parametrize("name", ["loss_ddnet.pcap", "metin2_xtea_session.pcap"])
def test_the_report_is_the_same_when_counters_are_spilled(monkeypatch, name):
    arguments = "stats", "--json", CAPTURES / "full_075.pcap", CAPTURES / name
    expected = run(*arguments).stdout
    restored, get = [], counter_store.CounterStore.get

    def note_and_get(self, number):
        restored.append(number not in self.in_memory)
        return get(self, number)

    monkeypatch.setattr(counter_store, "MAX_IN_MEMORY", 1)
    monkeypatch.setattr(counter_store.CounterStore, "get", note_and_get)
    assert run(*arguments).stdout == expected
    assert any(restored)
