"""The sentences that say how a connection ended, or where it is stuck."""

from twdissect.common.text import quoted
from twdissect.engine.conversation import SENDER
from twdissect.games.teeworlds.wording.join import Owed, owed_step
from twdissect.games.teeworlds.wording.notes import as_cause
from twdissect.model.records import Direction, Fact


def unanswered(
    tries: int, seconds: float | None, unpadded_frame: int | None, reason: str | None = None
) -> str:
    """`reason` is that of the client's close, if the client has given up."""
    how = f" {tries} times" if tries > 1 else ""
    if how and seconds is not None:
        how += f" in {seconds:.1f} s"
    if unpadded_frame:
        how += f", in frame {unpadded_frame} without the full padding"
    then = "" if reason is None else f"; then it gave up{_because(reason)}"
    return f"The client asked to connect{how}, and the capture holds no answer{then}."


def answered_without_padding(unpadded_frame: int, padded_frame: int | None) -> str:
    when = f"only after the padded one in frame {padded_frame}" if padded_frame else "all the same"
    return (
        f"The token request in frame {unpadded_frame} lacked its padding; "
        f"the server answered {when}, and no connect followed."
    )


def stalled(owed: Owed, cause: Fact | None) -> str:
    return f"The join stalled. {_stuck_at(owed, cause)}"


def closed(way: Direction, reason: str) -> str:
    return f"The {SENDER[way]} closed the connection{_because(reason) or ' without a reason'}."


def closed_during_join(way: Direction, reason: str, owed: Owed | None, cause: Fact | None) -> str:
    """`owed` is None if the reason says it all."""
    ending = f"The {SENDER[way]} closed the connection before the player had entered the game"
    return f"{ending}{_because(reason)}." + (f" {_stuck_at(owed, cause)}" if owed else "")


def ack_behind(way: Direction, ack: int, newest: int) -> str:
    return f" The {SENDER[way]}'s ack stayed at {ack}, and the vital chunks had reached {newest}."


def _because(reason: str) -> str:
    return f": {quoted(reason)}" if reason else ""


def _stuck_at(owed: Owed, cause: Fact | None) -> str:
    step = owed_step(owed)
    return f"{step[0].upper()}{step[1:]}." + (f" The likely cause: {as_cause(cause)}." if cause else "")
