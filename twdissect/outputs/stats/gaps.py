"""Reports what the capture lacks of a connection, and keeps the stalls apart from that."""

from twdissect.engine.conversation import SENDER, STALL_SECONDS, Conversation
from twdissect.engine.findings import Stall
from twdissect.outputs.stats.report import GapReport


def _last_silence(conversation: Conversation) -> tuple[Stall | None, bool]:
    """The silence of one side that lasted until the other's last packet, and whether it is a stall."""
    last_heard, gaps = conversation.last_heard, conversation.gaps
    if len(last_heard) < 2:
        return None, False
    silent, other = sorted(last_heard, key=last_heard.__getitem__)
    start, end = last_heard[silent], last_heard[other]
    if end - start <= STALL_SECONDS:
        return None, False
    is_stall = not (gaps and gaps.may_explain(silent, start, end))
    return Stall(start, round(end - start, 6), SENDER[silent]), is_stall


def stalls_and_gaps(conversation: Conversation, is_one_way: bool) -> tuple[list[Stall], GapReport | None]:
    """The stalls, the longest first. The report is None if nothing shows that the capture lacks frames."""
    gaps, stalls = conversation.gaps, list(conversation.stalls)
    silences = list(gaps.silences) if gaps else []
    last, is_stall = _last_silence(conversation)
    if last:
        (stalls if is_stall else silences).append(last)
    if gaps and gaps.is_proven:  # the proof may have come only after these
        silences += [each for each in stalls if each in gaps.pauses]
        stalls = [each for each in stalls if each not in gaps.pauses]
    for each in stalls, silences:
        if each:
            each.sort(key=lambda stall: -stall.seconds)
    is_one_way = is_one_way and conversation.entered is not False and not conversation.is_browsing
    if gaps is None or not (gaps.is_proven or silences or (is_one_way and gaps.ways)):
        return stalls, None
    to_server, to_client = gaps.missing.get("to_server", 0), gaps.missing.get("to_client", 0)
    return stalls, GapReport(gaps.unit, to_server, to_client, is_one_way, silences)
