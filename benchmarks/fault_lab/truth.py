"""What happened in a session, from its plan and the server's log alone. README.md states the rule."""

import re
from dataclasses import dataclass

from benchmarks.fault_lab.client import FIRST_LINE, LAST_LINE
from benchmarks.fault_lab.plan import Plan

DROP = re.compile(r"client dropped\..* reason='(.*)'")


@dataclass(frozen=True)
class Truth:
    outcome: str  # "healthy", "stalled" or "ended"
    causes: list[str]  # each of them is right
    at_fault: str | None
    has_played: bool
    drop_reason: str | None  # empty if the client closed, whatever it said; None if it was never dropped


def truth_of(plan: Plan, log: str) -> Truth:
    fault = plan.fault
    reason = drop[1] if (drop := DROP.search(log)) else None
    has_played = FIRST_LINE in log
    if LAST_LINE in log and reason == "":
        return Truth("healthy", [], _side(plan), has_played, reason)
    if fault.kind == "mutation":
        causes = _mutation_causes(plan, has_played, reason or "")
    else:
        causes = _causes(plan, has_played, reason or "")
    outcome = "ended" if reason or fault.kind == "kill" else "stalled"
    return Truth(outcome, sorted(causes), _side(plan), has_played, reason)


def _side(plan: Plan) -> str | None:
    if plan.fault.kind in ("stop", "kill"):
        return plan.fault.senders[0]
    return {"none": None, "mutation": "client"}.get(plan.fault.kind, "path")


def _mutation_causes(plan: Plan, has_played: bool, reason: str) -> set[str]:
    variant = plan.fault.variant
    if reason.startswith(("Wrong version", "Wrong password")):
        return {"refused", "protocol-error"} if variant == "cut" else {"refused"}
    causes = {"protocol-error"} if has_played else {"protocol-error", "join-stalled"}
    return causes | {"chunk-stuck"} if variant == "sequence" else causes


def _causes(plan: Plan, has_played: bool, reason: str) -> set[str]:
    fault = plan.fault
    kind = fault.kind
    # The capture holds the packets that the path then lost, and all that the other side sent.
    sees_lost_packets = kind not in ("stop", "port") and fault.senders == (plan.captured_at,)
    if kind == "kill" or (kind == "reject" and sees_lost_packets):
        return {"unreachable"}
    if kind == "port" and plan.captured_at == "server":
        return {"other-address"}
    if kind == "size":
        # The limit may hold back the first snapshots alone, which are not vital.
        may_be_snapshots = fault.senders == ("server",) and not reason.startswith("Too weak")
        is_plain = has_played or (sees_lost_packets and not may_be_snapshots)
        return {"chunk-stuck"} if is_plain else {"chunk-stuck", "join-stalled"}
    if fault.step == "start" and fault.seconds is None:
        is_answer_seen = sees_lost_packets and plan.captured_at == "server"
        return {"no-answer", "join-stalled"} if is_answer_seen else {"no-answer"}
    causes = {"no-answer", "chunk-stuck"} if sees_lost_packets else {"silent"}
    if kind in ("loss", "delay"):  # some packets get through
        causes.add("chunk-stuck")
    return causes if has_played else causes | {"join-stalled", "no-answer"}
