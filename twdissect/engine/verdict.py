"""Weighs what is known of a connection into its cause, who is at fault, and its ending. It knows no game.

The games' observers state findings. This module adds those that any protocol shows: ICMP errors, a side that
falls silent, and a close. The earliest finding wins, since the later ones follow from it. Of those that begin
together, the most telling wins.

A capture is made at one end, where a frozen peer looks like a blocked path. So silence blames nobody.
"""

from collections.abc import Iterator, Mapping
from math import inf
from typing import NamedTuple, get_args

from twdissect.capture.records import IcmpError
from twdissect.common.text import counted, endpoint
from twdissect.engine.conversation import SENDER, STALL_SECONDS, WAY_OF, Conversation
from twdissect.engine.findings import PEER, Cause, Close, Finding, Party, Side
from twdissect.engine.game import GAME_OF_DIALECT

TOGETHER_SECONDS = 1.5  # a fault may show only with the next keep-alive or resend
SILENT_SECONDS = 3.0  # without a packet, though a keep-alive is due each second
ICMP_PAUSE_SECONDS = 3.0  # hosts limit the rate of their errors
FORGOTTEN = "To save memory, twdissect then forgot the connection; later packets would count as a new one."
_RANKS = {cause: rank for rank, cause in enumerate(get_args(Cause))}


class LastPacket(NamedTuple):
    """A side's last packet up to the close, whether its receiver took it or not."""

    frame: int
    time: float | None


class Verdict(NamedTuple):
    cause: Cause | None
    at_fault: Party | None
    ending: str


def weigh(
    conversation: Conversation, last: Mapping[Side, LastPacket], quiet: float, has_gaps: bool = False
) -> Verdict:
    """`last` has each side that sent anything. The capture goes on for `quiet` seconds after both."""
    close = conversation.close
    if conversation.forgotten_after is not None:  # a longer silence was not seen
        quiet = min(quiet, conversation.forgotten_after)
    times = {side: packet.time for side, packet in last.items() if packet.time is not None}
    findings = _findings(conversation, last, times, quiet, has_gaps)
    if any(each.is_proof for each in findings):
        winner = _earliest(findings, times)
        cause, at_fault, sentences = winner.cause, winner.at_fault, [winner.text]
        if cause == "chunk-stuck" and (too_big := _too_big(conversation)):
            at_fault, sentences = "path", [winner.text, too_big]
    else:
        cause, at_fault = None, None
        sentences = [conversation.ending if close else _still_open(conversation, last, quiet, has_gaps)]
    if close and close.text not in sentences:
        sentences.append(close.text)
    if conversation.forgotten_after is not None and not (close or conversation.is_browsing):
        sentences.append(FORGOTTEN)
    return Verdict(cause, at_fault, conversation.masked(" ".join([each for each in sentences if each])))


def _findings(
    conversation: Conversation,
    last: Mapping[Side, LastPacket],
    times: dict[Side, float],
    quiet: float,
    has_gaps: bool,
) -> list[Finding]:
    close, findings = conversation.close, []
    if conversation.findings:
        end = close.time if close else max([*times.values(), conversation.last_time or -inf]) + quiet
        findings += [
            each for each in conversation.findings.values() if each.due is None or each.due <= (end or -inf)
        ]
    if conversation.has_keep_alives and len(times) == 2:
        findings += _silence(conversation, last, times)
    if close:
        findings += _of_close(close, last, times)
    elif times and not has_gaps and not conversation.is_browsing:
        findings += _both_stopped(conversation, last, max(times.values()), quiet)
    if conversation.icmp_errors:
        trouble = min([_beginning(each, times) for each in findings], default=inf)
        findings += _icmp_findings(conversation, last, trouble)
    return findings


def _beginning(finding: Finding, times: Mapping[Side, float]) -> float:
    time = inf if finding.time is None else finding.time
    return min(time, times.get(side, -inf)) if (side := finding.explains_silence_of) else time


def _earliest(findings: list[Finding], times: Mapping[Side, float]) -> Finding:
    first = min(_beginning(each, times) for each in findings)
    together = [each for each in findings if _beginning(each, times) <= first + TOGETHER_SECONDS]
    return min(together, key=lambda each: (_rank(each), _beginning(each, times)))


def _rank(finding: Finding) -> int:
    """A stalled join is a mere symptom, unless a side is known to have stalled it."""
    return _RANKS["protocol-error" if finding.cause == "join-stalled" and finding.at_fault else finding.cause]


def _icmp_findings(
    conversation: Conversation, last: Mapping[Side, LastPacket], trouble: float
) -> Iterator[Finding]:
    """`trouble` is when the first other finding began. A path may have recovered from errors long before."""
    close = conversation.close
    for way, sender in SENDER.items():
        receiver = PEER[sender]
        errors = [
            error
            for its_way, error in conversation.icmp_errors
            if its_way == way and error.mtu is None and not (close and error.frame > close.frame)
        ]
        if not errors:
            continue
        is_gone = receiver not in last or last[receiver].frame < errors[-1].frame
        recent = [each for each in errors if (each.time or 0) >= trouble - ICMP_PAUSE_SECONDS]
        if not (is_gone or recent):
            continue
        first = (recent or errors)[0]
        text = f"The {receiver} cannot be reached: {icmp_clause(first)}. {icmp_meaning(first)}"
        yield Finding("unreachable", first.time, text, _icmp_fault(first, receiver), is_gone, None, receiver)


def icmp_clause(error: IcmpError) -> str:
    target = endpoint(error.dst or "?", error.dport)
    return f'in frame {error.frame}, {error.sender} answered a packet to {target} with ICMP "{error.kind}"'


def icmp_meaning(error: IcmpError) -> str:
    if error.sender != error.dst:
        is_host = error.kind in ("host unreachable", "address unreachable")
        return "The host is down, or has another address." if is_host else "A router or firewall rejects it."
    if error.kind == "port unreachable":
        return "Nothing listens on that address and port, or the host's firewall rejects the packet."
    return "The host's firewall rejects it."


def _icmp_fault(error: IcmpError, receiver: Side) -> Party | None:
    if error.sender == error.dst:
        return receiver
    return None if error.kind in ("host unreachable", "address unreachable") else "path"


def _too_big(conversation: Conversation) -> str:
    for _, error in conversation.icmp_errors:
        if error.mtu is not None:
            limit = f"; the path takes {counted(error.mtu, 'byte')}" if error.mtu else ""
            return f"A packet was too large: {icmp_clause(error)}{limit}."
    return ""


def _silence(
    conversation: Conversation, last: Mapping[Side, LastPacket], times: Mapping[Side, float]
) -> Iterator[Finding]:
    silent, other = sorted(times, key=times.__getitem__)
    start, end, gaps = times[silent], times[other], conversation.gaps
    if end - start <= SILENT_SECONDS or (gaps and gaps.may_explain(WAY_OF[silent], start, end)):
        return
    frame = last[silent].frame
    for stall in conversation.stalls:  # a peer may time out without a close
        if stall.side == other and stall.time + SILENT_SECONDS < start < stall.time + stall.seconds:
            text = (
                f"The {other} was silent for {stall.seconds:,.1f} s, and meanwhile the {silent} "
                f"stopped sending, after frame {frame}."
            )
            yield Finding("silent", stall.time, text)
    step = f" During the join, {conversation.owed}." if conversation.owed else ""
    text = (
        f"The {silent} was silent after frame {frame}, while the {other} sent until {end - start:,.1f} s "
        f"later. Either the {silent} stopped, or its packets were lost.{step}"
    )
    yield Finding("silent", start, text)


def _of_close(
    close: Close, last: Mapping[Side, LastPacket], times: Mapping[Side, float]
) -> Iterator[Finding]:
    other = PEER[close.side]
    if close.cause == "silent" and other in times and (close.time or 0) - times[other] <= SILENT_SECONDS:
        text = f"The {other} sent until frame {last[other].frame}, but the {close.side} took none of it."
        yield Finding("no-answer", close.time, text)
    elif close.cause:
        yield Finding(close.cause, close.time, close.text, close.at_fault)


def _both_stopped(
    conversation: Conversation, last: Mapping[Side, LastPacket], time: float, quiet: float
) -> Iterator[Finding]:
    frame = max(each.frame for each in last.values())
    nothing = f"Nothing came after frame {frame}, for the last {quiet:,.1f} s of the capture."
    if conversation.forgotten_after is not None:
        nothing = f"Nothing came for {quiet:,.1f} s after frame {frame}."
    if conversation.owed and quiet > SILENT_SECONDS:
        yield Finding("join-stalled", time, f"The join stalled: {conversation.owed}. {nothing}")
    elif quiet >= GAME_OF_DIALECT[conversation.dialect].quiet_seconds and not conversation.ending:
        yield Finding("unknown", time, f"No close was captured. {nothing}")


def _still_open(
    conversation: Conversation, last: Mapping[Side, LastPacket], quiet: float, has_gaps: bool
) -> str:
    """The ending of a connection without a cause and without a close."""
    if conversation.ending:
        return conversation.ending
    if conversation.is_browsing:
        if "client" not in last:
            return "Only browsing: the server answered, and the capture holds no question."
        outcome = "the server answered" if "server" in last else "the capture holds no answer"
        return f"Only browsing: the client asked, and {outcome}."
    if conversation.forgotten_after is not None:
        return f"Still open at frame {max([each.frame for each in last.values()], default=0)}."
    times = [each.time or 0 for each in last.values()]
    has_silence = quiet + max(times, default=0) - min(times, default=0) > STALL_SECONDS
    if has_gaps and (has_silence or conversation.owed):
        return "The capture holds only a part of this connection, and does not show how it ended."
    if conversation.owed:
        return f"The capture ends during the join: {conversation.owed}."
    for finding in conversation.findings.values():
        if finding.due is not None:
            return finding.text
    if conversation.player or conversation.reliable or conversation.names or conversation.last_heard:
        return "Still open at the end of the capture."
    return "The capture shows neither a player joining nor a close."
