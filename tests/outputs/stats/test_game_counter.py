"""Counters that wait on disk give the same report."""

import pickle

import pytest

from tests.support import CAPTURES, run
from twdissect.outputs.stats import game_counter


@pytest.mark.parametrize("name", ["loss_ddnet.pcap", "metin2_xtea_session.pcap"])
def test_the_report_is_the_same_when_counters_are_spilled(monkeypatch, name):
    arguments = "stats", "--json", CAPTURES / "full_075.pcap", CAPTURES / name
    expected = run(*arguments).stdout
    restored, loads = [], pickle.loads
    monkeypatch.setattr(game_counter, "MAX_IN_MEMORY", 1)
    monkeypatch.setattr(pickle, "loads", lambda state: restored.append(state) or loads(state))
    assert run(*arguments).stdout == expected
    assert restored
