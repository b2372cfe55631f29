"""The sentences of the findings and closes from which a connection's ending is made."""

from twdissect.common.text import counted, quoted
from twdissect.engine.conversation import SENDER
from twdissect.engine.findings import PEER
from twdissect.games.teeworlds.wording.join import Owed, worded
from twdissect.games.teeworlds.wording.notes import as_cause
from twdissect.model.records import Direction, Fact

OTHER_DIALECT = " The server speaks another version to others."


def unanswered(tries: int, seconds: float, first: int, last: int, unpadded_frame: int | None) -> str:
    how = (
        f"{tries} times in {seconds:.1f} s, in frames {first} to {last}" if tries > 1 else f"in frame {first}"
    )
    padding = f" The request in frame {unpadded_frame} lacked its full padding." if unpadded_frame else ""
    return f"The client asked to connect {how}, and the capture holds no answer.{padding}"


def old_slot(number: int, frame: int) -> str:
    return (
        f" The server still sent to connection {number}, from the same port, in frame {frame}. "
        "It ignores new requests until that connection has timed out."
    )


def unanswered_query(name: str, frame: int) -> str:
    return f"The {name} in frame {frame} has no answer in the capture."


def port_check_failed(frame: int) -> str:
    return f"The master server says in frame {frame} that it cannot reach the game server's port."


def answered_without_padding(unpadded_frame: int, padded_frame: int | None) -> str:
    when = f"only after the padded one in frame {padded_frame}" if padded_frame else "all the same"
    return (
        f"The token request in frame {unpadded_frame} lacked its padding; "
        f"the server answered {when}, and no connect followed."
    )


def answers_not_taken(count: int, frame: int) -> str:
    return (
        f"The server answered {count} token requests until frame {frame}, and no connect followed. "
        "Either its answers were lost, or the client does not take them."
    )


def answered_from_elsewhere(asked: str, request: int, answered: str, answer: int) -> str:
    return (
        f"The client asked {asked} in frame {request}, but {answered} answered, in frame {answer}. "
        "A current client drops such an answer, so bind the server to the address that its clients use."
    )


def address_changed(way: Direction, old: str, new: str, frame: int) -> str:
    return (
        f"The {SENDER[way]}'s address changed from {old} to {new} in frame {frame}, as when a NAT forgets a "
        f"port. The {PEER[SENDER[way]]} knows it only by the old address, and ignores the new."
    )


def rejoined(number: int, frame: int) -> str:
    return f"The client connected anew in frame {frame}, as connection {number}, without closing this one."


def redirected(frame: int, port: object) -> str:
    order = "to connect anew" if port is None else f"to connect to port {port}"
    return f"In frame {frame}, the server told the client {order}."


def stalled(owed: Owed, frame: int, is_first_map: bool, cause: Fact | None) -> str:
    step, join = worded(owed)[0], "The join" if is_first_map else "The change of map"
    return f"{join} stalled after frame {frame}: {step}.{likely_cause(cause)}"


def map_loop(count: int, frame: int) -> str:
    return f"The client downloaded the whole map {count} times until frame {frame}, and never sent ready."


def likely_cause(cause: Fact | None) -> str:
    return f" The likely cause: {as_cause(cause)}." if cause else ""


def closed(way: Direction, frame: int, reason: str, is_in_join: bool) -> str:
    when = ", before the player had entered the game" if is_in_join else ""
    why = f": {quoted(reason)}" if reason else "" if is_in_join else ", without a reason"
    return f"The {SENDER[way]} closed the connection in frame {frame}{when}{why}."


def ack_behind(way: Direction, ack: int, newest: int) -> str:
    return f" The {SENDER[way]}'s ack stayed at {ack}, and the vital chunks had reached {newest}."


def dropped_packets(cause: Fact, count: int, last_frame: int, has_close: bool) -> str:
    sender, close = SENDER[cause.direction], ", and its close" if has_close else ""
    return (
        f"The {sender} broke a rule: {as_cause(cause)}. So the {PEER[sender]} dropped "
        f"{counted(count, 'packet')} of the {sender}'s{close}, until frame {last_frame}."
    )


def misused_sequence(cause: Fact, newest: int | None) -> str:
    sender, before = SENDER[cause.direction], f" The numbers had reached {newest}." if newest else ""
    return (
        f"The {sender} broke a rule: {as_cause(cause)}.{before} "
        f"The {PEER[sender]} takes vital chunks only in sequence, and has acknowledged no later one."
    )


def backlog(way: Direction, sequence: int, ack: int, frame: int, seconds: float) -> str:
    sender = SENDER[way]
    return (
        f"The {sender}'s vital chunks from frame {frame} on got through too slowly: after {seconds:.1f} s, "
        f"the {PEER[sender]}'s ack had only reached {ack}, and chunk {sequence} was waiting."
    )


def not_taken(way: Direction, count: int, frame: int, seconds: float) -> str:
    sender, what = SENDER[way], "input" if way == "to_server" else "snapshot"
    return (
        f"The {sender}'s packets got no answer from frame {frame} on: the {PEER[sender]} went on sending for "
        f"{seconds:.1f} s, and took none of {counted(count, what)}. Either they were lost, or it drops them."
    )


def chunk_lost(way: Direction, sequence: int, frame: int, copies: int, size: int, is_path: bool) -> str:
    sender, how = SENDER[way], f", each of at least {size:,} bytes" if size else ""
    return (
        f"The {sender} sent vital chunk {sequence} in {counted(copies, 'packet')} from frame {frame} on"
        f"{how}, and the {PEER[sender]} never acknowledged it."
    ) + (" Other packets did arrive, so the path may drop those over some size." if is_path else "")


def chunk_not_resent(way: Direction, sequence: int, frame: int, requests: int) -> str:
    sender = SENDER[way]
    return (
        f"Vital chunk {sequence}, which the {sender} sent in frame {frame}, was lost. The {PEER[sender]} "
        f"asked for a resend {counted(requests, 'time')}, and the {sender} resent only later chunks, as it "
        "does when its resend buffer has overflowed."
    )


def chunk_missing(way: Direction, sequence: int, frame: int, requests: int) -> str:
    sender = SENDER[way]
    return (
        f"The {sender}'s vital chunk {sequence} never came, though later ones did from frame {frame} on, and "
        f"the {PEER[sender]} asked for a resend {counted(requests, 'time')}. Either the {sender} skipped "
        "that sequence number, or the path drops the packets that carry it, perhaps for their size."
    )
