"""The fault lab's sessions show the faults that their truths name. The captures are read with Scapy alone."""

import json
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from statistics import median

import pytest
from scapy.layers.inet import ICMP, IP, UDP
from scapy.utils import RawPcapReader

from benchmarks.fault_lab import recording, servers
from benchmarks.fault_lab.client import FIRST_LINE, LAST_LINE
from benchmarks.fault_lab.network import ADDRESSES
from benchmarks.fault_lab.plan import KINDS, PAIRS, Fault, plan_of
from benchmarks.fault_lab.scoring import judge, meets_targets, scores
from benchmarks.fault_lab.truth import truth_of
from twdissect import read

CLIENT, ROUTER, SERVER = (ADDRESSES[name] for name in ("client", "router", "server"))
# Short sessions whose outcome does not hang on timing: the fault, the capturing end, the side and the causes.
EXPECTED = {
    20: ("none", "server", None, []),
    32: ("none", "server", None, []),
    22: ("delay", "server", "path", []),
    15: ("block", "server", "path", ["silent"]),
    99: ("block", "client", "path", ["chunk-stuck", "no-answer"]),
    65: ("reject", "server", "path", ["unreachable"]),
    6: ("port", "server", "path", ["other-address"]),
    98: ("size", "server", "path", ["chunk-stuck"]),
    33: ("kill", "client", "server", ["unreachable"]),
    103: ("stop", "client", "client", ["silent"]),
    83: ("mutation", "client", "client", ["refused"]),
}


def last_time(packets, source):
    return max(moment for moment, packet in packets if packet.src == source and UDP in packet)


def icmp_sources(packets):
    return {packet.src for _, packet in packets if ICMP in packet}


@pytest.mark.usefixtures("namespace")
def test_sessions_show_their_faults(tmp_path):
    if not all(map(servers.program, servers.PROGRAMS)) or not Path("/dev/net/tun").exists():
        pytest.skip(f"needs {', '.join(servers.PROGRAMS.values())} and /dev/net/tun")
    results = list(recording.record(EXPECTED, tmp_path, jobs=len(EXPECTED)))
    assert [result for result in results if result[1] is None] == []
    truths, packets = {}, {}
    for seed, expected in EXPECTED.items():
        truth = truths[seed] = json.loads((tmp_path / f"{seed:04}.json").read_text())
        plan = truth["plan"]
        assert (plan["fault"]["kind"], plan["captured_at"], truth["at_fault"], truth["causes"]) == expected
        with RawPcapReader(str(tmp_path / f"{seed:04}.pcap")) as capture:
            packets[seed] = [(about.sec + about.usec / 1e6, IP(data)) for data, about in capture]

    def outlasts_fault(seed, source):
        return last_time(packets[seed], source) - truths[seed]["fault_time"] > 3

    # The same block shows as silence at the server, and not at the client.
    assert [outlasts_fault(15, end) for end in (CLIENT, SERVER)] == [False, True]
    assert [outlasts_fault(99, end) for end in (CLIENT, SERVER)] == [True, True]
    assert [outlasts_fault(103, end) for end in (CLIENT, SERVER)] == [False, True]
    errors = {seed: sources for seed in EXPECTED if (sources := icmp_sources(packets[seed]))}
    assert errors == {65: {ROUTER}, 33: {SERVER}}
    assert len({packet.sport for _, packet in packets[6] if packet.src == CLIENT}) == 2
    assert truths[22]["packets_hit"] > 20 and truths[98]["packets_hit"] > 5

    found = list(scores(tmp_path))
    assert len(found) == len(EXPECTED)
    assert [each for each in found if each.blames_wrong_side or not each.has_right_cause] == []

    for seed in (20, 32):
        found = list(read(tmp_path / f"{seed:04}.pcap"))
        assert [note for packet in found for note in packet.notes if note.severity != "info"] == []
        inputs = [packet.time for packet in found for message in packet.messages if message.name == "input"]
        assert 0.035 < median(later - earlier for earlier, later in pairwise(inputs)) < 0.065


def test_seeds_cover_every_fault_at_both_ends_in_the_join_and_in_play():
    plans = [plan_of(seed) for seed in range(600)]
    found = {(plan.fault.kind, plan.captured_at, plan.fault.step == "play") for plan in plans}
    assert len(found) == len(set(KINDS)) * 4 - 2  # no fault has no step
    assert {(plan.server, plan.dialect) for plan in plans} == set(PAIRS)
    assert plans[7] == plan_of(7)


@pytest.mark.parametrize(
    ("lines", "reason", "outcome", "causes"),
    [
        ([FIRST_LINE, LAST_LINE], "", "healthy", []),
        ([FIRST_LINE, LAST_LINE], "Timeout", "ended", ["silent"]),
        ([FIRST_LINE], "", "stalled", ["silent"]),
        ([], "Timeout", "ended", ["join-stalled", "no-answer", "silent"]),
    ],
)
def test_the_log_decides_the_outcome(lines, reason, outcome, causes):
    plan = replace(plan_of(0), fault=Fault("block", senders=("client", "server")))
    truth = truth_of(plan, "\n".join([*lines, f"client dropped. cid=0 addr={CLIENT}:5 reason='{reason}'"]))
    assert (truth.outcome, truth.causes, truth.at_fault) == (outcome, causes, "path")


@pytest.mark.parametrize(
    ("causes", "verdicts", "is_met"),
    [
        (["silent"], [("silent", "path")], True),
        (["silent"], [(None, None), ("silent", None)], True),
        (["silent"], [("silent", None), (None, "client")], False),
        (["silent"], [("unknown", None)], False),
        (["silent"], [], False),
        ([], [(None, None)], True),
        ([], [("silent", None)], False),
    ],
)
def test_scoring(causes, verdicts, is_met):
    plan = {"seed": 0, "fault": {"kind": "block"}}
    truth = {"plan": plan, "outcome": "ended" if causes else "healthy", "causes": causes, "at_fault": "path"}
    score = judge(truth, [{"cause": cause, "at_fault": side} for cause, side in verdicts])
    assert meets_targets([score]) is is_met
