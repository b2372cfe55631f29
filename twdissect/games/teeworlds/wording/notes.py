"""Teeworlds' note codes, and the wording of each kind of fact.

A template may name the fact's values, and `sender`, `receiver` and `name`, which is the message's.
"""

from collections.abc import Callable
from typing import Any, Final

from twdissect.common.text import quoted
from twdissect.engine.conversation import SENDER
from twdissect.games.teeworlds.layers.kinds import V07
from twdissect.games.teeworlds.wording.join import worded
from twdissect.model import notes
from twdissect.model.notes import NoteCode
from twdissect.model.records import Fact, Note, Packet

Values = dict[str, Any]
Template = str | Callable[[Values], str]


class Words:
    def __init__(self, finding: Template, consequence: Template = "", field: str = "") -> None:
        self.finding = finding  # what is wrong
        self.consequence = consequence  # what the peer does about it, or what would help
        self.field = field  # beside which the note stands
        self.fixed: tuple[str, str] | None = None  # the two, if they are the same for every fact
        if (
            isinstance(finding, str)
            and isinstance(consequence, str)
            and "{" not in finding + consequence + field
        ):
            self.fixed = finding, consequence


def _chunks(values: Values) -> str:
    return "chunk {first} is" if values["first"] == values["last"] else "chunks {first} to {last} are"


def _misdirected(values: Values) -> str:
    finding = "the {sender} sends {name}, which only a {receiver} does"
    if "system_bit" in values:
        bit = "set" if values["system_bit"] else "cleared"
        return f"{finding}: with the system bit {bit}, id {{id}} would be {{meant}}"
    if "own_id" in values:
        return finding + ": id {id} is {meant} in {version}, which is {own_id!r} here"
    return finding


def _unused_bits(values: Values) -> str:
    consequence = "0.6.4 would read the ack as {old_ack}"
    if values["old_ack"] != values["ack"]:
        consequence += ", not {ack}, and drop the packet for it"
    return f"{consequence}; a 0.7 peer ignores them" if values["dialect"] == V07 else consequence


def _unanswered_query(values: Values) -> str:
    causes = "the server may be down, behind a firewall or on another port"
    if values["dialect"] == V07:
        return f"{causes}, or the token in the header is not one that it gave"
    return f"{causes}, or speak 0.7, which answers only after a token request"


def _dropped_input(values: Values) -> str:
    return {
        "vital": "input is vital",
        "input_size": "input_size is {value}, not 40",
        "intended_tick": "intended_tick of input is {value}, which is no tick",
        "ack_snapshot": "ack_snapshot of input is {value}, and the newest snapshot has tick {tick}",
    }[values["field"]]


def _stalled(consequence: str) -> Words:
    return Words(
        lambda values: worded(values["owed"])[0],
        lambda values: consequence + (". The likely cause: {cause}" if "cause" in values else ""),
    )


def _probably(finding: str) -> Template:
    return lambda values: finding + (", probably because {mistake}" if values["mistake"] else "")


_DROPS_PACKET = "the receiver drops the packet"
_DROPS_LATER = "the receiver takes vital chunks only in sequence, and so drops every later one"
_DROPS_BAD_ACKS = "the receiver drops each packet whose ack is beyond its last chunk"
_TAKES_FOR_REPEAT = (
    "the receiver takes the chunk for a repeat, and drops it. "
    "Each vital chunk has the next number, and they wrap at 1024"
)
_DDNET_DROPS = "DDNet drops it, since version 19.4"
_CLIENT_DROPS = "the client drops it"
_CANNOT_HOLD = "a stock client drops such a snapshot, or crashes"
_CLIENT_SKIPS = "a client that does not know it skips it"
_OUT_OF_RANGE = "the {receiver} drops a message with a value out of range"
_SHOWN_AS_DELTA = "an item shows as a delta until it is removed and sent again, or a whole snapshot comes"
_MISSING_BASE = "the base, tick {tick}, %s, though the client will have it"
_UNPADDED = "the request has {size} of its {full} bytes of token and padding"
_REFUTED = "frame {frame} acknowledged chunk {ack}, but "
_SILENT = "the {sender} was silent for {seconds:.1f} s"
_LISTS_TOO_FEW = "the info announces {announced} clients, and lists {count}"
_WHEN_ASKED_OFTEN = ", as DDNet does when it is asked too often"
_NOT_LISTED = "a browser drops the info, and does not list the server"


def _last_sent(opening: str) -> Template:
    none, some = "the other side has sent no vital chunk", "the other side's last vital chunk is {newest}"
    return lambda values: opening % (none if values["newest"] is None else some)


def _broken(fault: str, field: str = "size") -> Words:
    return Words(
        lambda values: f"{'the chunk' if values['name'] == 'unknown' else '{name}'} {fault}",
        lambda values: (
            "the receiver drops it" if values["is_dropped"] else "the receiver takes what there is"
        ),
        field,
    )


# By the note's code, and then by the fact's kind.
WORDS: dict[NoteCode, dict[str, Words]] = {
    notes.MALFORMED: {
        "short-header": Words("{size} bytes are too few for the header", _DROPS_PACKET),
        "long-packet": Words("the packet is longer than {most} bytes", _DROPS_PACKET),
        "short-tag": Words("the packet ends inside its tag", _DROPS_PACKET),
        "no-control-message": Words("the control flag is set, but no message follows", _DROPS_PACKET),
        "no-trailing-token": Words("there is no room for the trailing token", _DROPS_PACKET),
        "long-payload": Words(
            "the compressed payload unpacks to more than {most} bytes", _DROPS_PACKET, "compression"
        ),
        "no-end-mark": Words("the compressed payload has no end mark", _DROPS_PACKET, "compression"),
        "bytes-after-end-mark": Words(
            "the compressed payload is followed by {size} bytes ({start})",
            "the receiver ignores them",
            "compression",
        ),
        "too-few-chunks": Words(
            "num_chunks is {count}, but the payload holds {found}", "the receiver keeps those", "num_chunks"
        ),
        "bytes-after-chunks": Words(
            "num_chunks is {count}, but {size} more bytes follow", "the receiver ignores them", "num_chunks"
        ),
        "long-chunk": _broken("claims {size} bytes, but only {left} are left"),
        "short-message": _broken("ends inside {field}", "{field}"),
        "short-id": _broken("ends before its id does"),
        "count-overflow": Words("{found} chunks overflowed the 8-bit num_chunks, which says {count}"),
        "size-overflow": Words("{size:,} bytes overflowed the 10-bit size, which says {sent}"),
        "other-layout": Words("{name} has the fields of {version}"),
        "garbled-packet": Words("the {sender} sent a malformed packet"),
        "stray-connless-flag": Words(
            "the connless flag is set on a connection's header",
            "the receiver does not act on what follows",
            "connless",
        ),
        "no-such-part": Words(
            "there is no part {part} of {count}, with {most} at most", _CLIENT_DROPS, "num_parts"
        ),
        "bad-delta": Words(_probably("the snapshot {fault}"), _CLIENT_DROPS, "data"),
        "too-many-snapshots": Words(
            "the packet's snapshots take more than {megabytes} MB", "this one is not rebuilt", "data"
        ),
    },
    notes.TRUNCATED: {
        "truncated": Words(
            "the capture kept {kept} of {length} bytes",
            "the receiver got them all, so capture with a larger snap length",
        ),
    },
    notes.DUPLICATE: {
        "duplicate": Words(
            "the capture holds this frame twice, first as frame {first}",
            "it is no resend. A bridge, a mirror port or -i any shows a frame at each interface",
        ),
    },
    notes.UNKNOWN_MESSAGE: {
        "unknown-message": Words(
            "no layer has {message_kind} id {id!r}",
            "a peer that does not know it skips it, and --load adds a mod's",
            "data",
        ),
        "unknown-item": Words("no layer has item type {type}", _CLIENT_SKIPS, "data"),
        "unknown-item-uuid": Words("no layer has the UUID of item type {type}", _CLIENT_SKIPS, "data"),
    },
    NoteCode(
        "ambiguous-dialect",
        "info",
        "More than one dialect fits. The likeliest is used; --as chooses another.",
        "Start the capture before the client connects.",
    ): {
        "rival-dialects": Words("this fits {rivals} as well as {dialect}", "--as chooses"),
        "dialects-browse-alike": Words(
            "this fits 0.6.5 and ddnet as well as 0.6.4, for they browse alike", "--as chooses"
        ),
    },
    NoteCode(
        "unused-bits",
        "warning",
        "Unused header bits are set. 0.6.4 reads its two as the top of the ack.",
        "Check that the sender writes this dialect's header.",
    ): {"unused-bits": Words("unused header bits are set", _unused_bits, "unused")},
    NoteCode(
        "missing-padding",
        "error",
        "A 0.7 token request lacks its 512 bytes, or a 0.6.5 connect has only some of them.",
        "Pad the request with zeros.",
    ): {
        "unpadded-token-request": Words(
            _UNPADDED, "a 0.7 server does not answer, which guards against reflection attacks", "padding"
        ),
        "unpadded-connect": Words(
            _UNPADDED, "a 0.6.5 server takes it for an old client's, and gives no token", "padding"
        ),
    },
    NoteCode(
        "token-mismatch",
        "error",
        "The token is not the one agreed for this connection, so the packet changes no state.",
        "Send the token of the frame that the note names.",
    ): {
        "wrong-token": Words("the token should be {token} ({origin})", _DROPS_PACKET, "token"),
        "no-token": Words("the packet lacks the token {token} ({origin})", _DROPS_PACKET, "token"),
        "connect-without-token": Words(
            "connect has no token",
            "a 0.7 server takes it only with the token that it gave for a token request",
            "token",
        ),
    },
    NoteCode(
        "version-mismatch",
        "error",
        "The server's own packets show that it speaks another version than the client.",
        "Use a client of the server's version.",
    ): {
        "answer-in-other-dialect": Words(
            "the server answers in {server}, and the client speaks {client}", "it cannot join", "reason"
        ),
        "server-of-other-dialect": Words(
            "the server's other packets are {server}, and the client speaks {client}",
            "it cannot join",
            "reason",
        ),
        "version-refused": Words("the server refuses the client's network version", "", "reason"),
    },
    notes.NO_REPLY: {
        "unanswered-requests": Words(
            "{tries} requests and no answer",
            "the client keeps trying. The server may be down, behind a firewall or on another port, "
            "or speak another version than {dialect}",
        ),
        "rejected-requests": Words(
            "{tries} requests and no answer", "the client keeps trying, in spite of an ICMP error"
        ),
        "unanswered-query": Words("the request for the server's info has no answer", _unanswered_query),
        "unanswered-master": Words(
            "{name} gets no answer from the master server",
            "it may be down or behind a firewall, or its name may resolve to an old address",
        ),
        "port-check-failed": Words(
            "the master server's check of the game's port got no answer",
            "it does not list the server until a firewall or NAT lets that port through",
        ),
        "slot-still-held": Words(
            "{tries} requests and no answer, while the server still sends to connection {number}",
            "it ignores requests from that port until the old connection has timed out",
        ),
        "unanswered-queries": Words(
            "{tries} requests for the server's info and no answer", _unanswered_query
        ),
    },
    notes.UNREACHABLE: {"icmp-error": Words("{clause}", "{meaning}")},
    NoteCode(
        "other-address",
        "warning",
        "An answer comes from another address than was asked, or a peer's address or port has changed.",
        "Bind the server to the address that its clients use. For a client, look at its NAT.",
    ): {
        "answer-from-elsewhere": Words(
            "this answers frame {frame}, which went to {asked}",
            "a current client drops an answer from another address than it asked",
        ),
        "address-changed": Words(
            "the {sender} of connection {number} has left {old}, and sends from here since frame {frame}",
            "the {receiver} ignores the new address",
        ),
    },
    NoteCode(
        "chunk-stuck",
        "warning",
        "A vital chunk stays unacknowledged for seconds, though both sides go on sending.",
        "If it is sent again and again, look for a size limit on the path. Else look at its sender.",
    ): {
        "chunk-stuck": Words(
            "the {owner}'s vital chunk {sequence} has not been acknowledged for {seconds:.1f} s",
            "every later chunk waits behind it. Copies in the capture so far: {copies}",
        ),
    },
    NoteCode(
        "incomplete-info",
        "warning",
        "A server's info lacks parts or clients.",
        "Check that every part is sent, and that the counts match the clients listed.",
    ): {
        "info-lacks-first-part": Words(
            "the info's first part, info_extended, is missing",
            "a browser has no name or map for the server, and does not list it",
            "num_clients",
        ),
        "info-lacks-clients": Words(
            _LISTS_TOO_FEW, "the server left them out" + _WHEN_ASKED_OFTEN, "num_clients"
        ),
        "info-lacks-part": Words(
            _LISTS_TOO_FEW, "a part was lost, or left out" + _WHEN_ASKED_OFTEN, "num_clients"
        ),
    },
    NoteCode(
        "resend",
        "info",
        "A vital chunk came again. It is shown, and counts once.",
        "Nothing, unless there are many: then packets or their acks are being lost.",
    ): {
        "repeated-chunk": Words(
            "chunk {sequence} repeats frame {first}", "the receiver acts on it once", "resend"
        ),
        "resent-chunk": Words(
            "chunk {sequence} was not acknowledged, so it is sent again",
            "the capture has no earlier copy",
            "resend",
        ),
    },
    NoteCode(
        "sequence-gap",
        "info",
        "A vital chunk was skipped, so the receiver will ask for it.",
        "Look for its resend. Without one, only the capture lost it.",
    ): {
        "missing-chunks": Words(
            lambda values: f"vital {_chunks(values)} missing",
            lambda values: (
                "the capture lacks frames of this connection, so that shows no loss"
                if values["lacks_frames"]
                else "unless the loss is only the capture's, the receiver asks for a resend"
            ),
            "sequence",
        ),
    },
    NoteCode(
        "bad-ack",
        "error",
        "A peer acknowledges a chunk that was never sent. Frames that the capture lacks do not raise it.",
        "Acknowledge the sequence number of the last vital chunk that came in order.",
    ): {
        "ack-ahead": Words(_last_sent("the ack is {ack}, but %s"), _DROPS_PACKET, "ack"),
        "ack-taken-back": Words(_REFUTED + "the ack is now back at {now}", _DROPS_BAD_ACKS, "ack"),
        "ack-before-chunk": Words(_REFUTED + "chunk {chunk} is only sent now", _DROPS_BAD_ACKS, "ack"),
        "ack-ignored": Words(
            _last_sent(_REFUTED + "%s, and it has acted on no packet since"), _DROPS_BAD_ACKS, "ack"
        ),
    },
    NoteCode(
        "ignored-by-peer",
        "warning",
        "A packet, chunk or message is well-formed, but its receiver will drop it.",
        "Make the sender follow the rule that the note names.",
    ): {
        "control-with-chunks": Words(
            "a control packet has num_chunks {count}, not 0", _DDNET_DROPS, "num_chunks"
        ),
        "compressed-control": Words("a control packet is compressed", _DDNET_DROPS, "compression"),
        "empty-packet": Words("the packet has no chunks, and asks for no resend", _DDNET_DROPS, "num_chunks"),
        "negative-count": Words("{field} is {count}, below 0", _NOT_LISTED, "{field}"),
        "large-count": Words("{field} is {count}, more than {most}", _NOT_LISTED, "{field}"),
        "ack-goes-back": Words(
            "the ack is {ack}, though the {sender} has acknowledged {highest}",
            "the receiver drops a packet whose ack goes back",
            "ack",
        ),
        "reused-sequence": Words(
            "sequence {sequence} was another chunk's in frame {first}", _TAKES_FOR_REPEAT, "sequence"
        ),
        "sequence-before-first": Words(
            "a vital chunk has sequence number {sequence}, but numbering starts at 1",
            _TAKES_FOR_REPEAT,
            "sequence",
        ),
        "skipped-in-packet": Words(
            lambda values: f"vital {_chunks(values)} skipped between two chunks of one packet",
            _DROPS_LATER,
            "sequence",
        ),
        "never-resent": Words(
            "vital chunk {sequence} was asked for {seconds:.1f} s ago and has not come, "
            "so either its sequence number was skipped or the path drops it",
            _DROPS_LATER,
            "num_chunks",
        ),
        "misdirected": Words(_misdirected, "the {receiver} drops it", "id"),
        "not-vital": Words(
            "{name} is not vital",
            lambda values: (
                f"the {{receiver}} drops {'a game message' if values['is_game'] else '{name}'} "
                "without the vital flag"
            ),
            "vital",
        ),
        "below-range": Words("{field} of {name} is {value}, below {low}", _OUT_OF_RANGE, "{field}"),
        "outside-range": Words(
            "{field} of {name} is {value}, outside {low} to {high}", _OUT_OF_RANGE, "{field}"
        ),
        "unknown-flags": Words("{field} of {name} has the unknown bits {bits}", _OUT_OF_RANGE, "{field}"),
        "not-utf8": Words(
            "{field} of {name} is not valid UTF-8", "a DDNet {receiver} drops the message", "{field}"
        ),
        "short-request": Words(
            "{name} ends before {field}",
            "the server has acknowledged frame {first} and not answered, for newer DDNet servers drop that",
        ),
        "input-dropped": Words(
            _dropped_input, "no input_timing answers, for newer DDNet servers drop such an input", "{field}"
        ),
        "unsent-snapshot-acknowledged": Words(
            "the client acknowledges ticks that were not sent: ack_snapshot is {ack}, at tick {tick}",
            "the server has no such base, and sends every snapshot whole",
            "ack_snapshot",
        ),
        "small-part": Words(
            "a part of the snapshot that is not the last has {size} bytes of data, not {usual}",
            "the client places the parts {usual} bytes apart, and so cannot rebuild the snapshot",
            "data",
        ),
        "many-parts": Words(
            "the snapshot has {count} parts", "a Teeworlds client can join {most} at most", "num_parts"
        ),
        "many-items": Words("the snapshot has {count:,} items, more than {most:,}", _CANNOT_HOLD, "data"),
        "large-snapshot": Words("the snapshot takes {size:,} bytes, over {most:,}", _CANNOT_HOLD, "data"),
        "large-type": Words("the snapshot has an item of type {type}, above {most}", _CANNOT_HOLD, "data"),
        "item-out-of-range": Words(
            "{field} of {item} {id} is {value}, outside {low} to {high}",
            lambda values: (
                "a Teeworlds client ignores the item"
                + (", though 0.7.5 does not yet check this field" if values["is_core"] else "")
            ),
            "data",
        ),
        "large-part": Words(
            "{name} has {size} bytes of data",
            "the client drops a part of more than {most}, so split it into snap messages",
            "data",
        ),
        "large-input": Words(
            "input_size is {size}, not {usual}",
            "it counts bytes, and the server drops the input",
            "input_size",
        ),
        "small-input": Words(
            "input_size is {size}, not {usual}",
            lambda values: (
                "it counts bytes, so the server does not get the whole input"
                if values["numbers"] is None
                else "it counts bytes, and the server reads only {numbers} of its numbers"
            ),
            "input_size",
        ),
        "early-input": Words(
            "the client's input is for a tick that is {seconds} s away",
            "the server sets it aside until then, so intended_tick must be just ahead of the snapshots",
            "time_left",
        ),
        "empty-chat": Words("cl_say has no text", "the server drops an empty line", "message"),
        "chat-to-nobody": Words("the mode of cl_say is none", "the server relays the line to nobody", "mode"),
        "zero-vote": Words("the vote is 0", "the server counts only 1 for yes and -1 for no", "vote"),
        "unknown-vote-type": Words(
            "the vote's type must be option, kick or spectate", "the server starts no vote", "type"
        ),
        "command-without-login": Words(
            "rcon_cmd comes without a login", "the server drops it until rcon_auth has succeeded", "id"
        ),
        "no-such-map-chunk": Words(
            "request_map_data asks for chunk {chunk}, and the map has {count}",
            "the server drops it. The field counts chunks, and not bytes",
            "chunk",
        ),
        "repeated-request": Words("{name} comes a second time", "the server takes it once", "id"),
        "early-request": Words(
            "{name} comes before the server has taken {needed}",
            "the server drops it, for a join goes info, ready, cl_start_info, enter_game",
            "id",
        ),
        "no-snapshot-acknowledged": Words(
            "the client acknowledges no snapshot: ack_snapshot is {ack}, at tick {tick}",
            "the server has no such base, and sends only whole snapshots, five a second",
            "ack_snapshot",
        ),
        "base-never-sent": Words(
            "no snapshot was sent for the base, tick {tick}: {mistake}",
            _CLIENT_DROPS + ", and asks for a whole one",
            "delta_tick",
        ),
    },
    NoteCode(
        "join-stalled",
        "warning",
        "A join stops short of the game. A capture that merely ends during a join does not raise it.",
        "Have the side that the note names send what it owes.",
    ): {
        "join-waits": _stalled("the join has made no step for {seconds:.1f} s"),
        "entry-dropped": _stalled("the client takes itself to be in the game, and is not"),
        "closed-during-join": _stalled("the connection is closed during the join"),
        "map-loop": Words(
            "the client has downloaded the whole map {count} times", "it owes ready after the first time"
        ),
        "answers-not-taken": Words(
            "the server has answered {count} token requests, and no connect follows",
            "the answers are lost, or the client does not take them",
        ),
        "refusal-unread": Words(
            "the server refuses a {client} client with a close in {server}'s form",
            "the client cannot read that, and keeps asking",
        ),
        "join-refused": Words(
            "refused after {step}", "the server does not let the player in, and closes with {reason}"
        ),
    },
    NoteCode(
        "stall",
        "info",
        "One side of a running game was silent for over a second.",
        "See `stats` for when it happened, and for the ping around it.",
    ): {
        "silence": Words(_SILENT, "it was frozen, or its packets were lost"),
        "silence-of-both": Words(
            _SILENT, "so was the other side, so the network or the capture may have paused"
        ),
        "long-silence": Words(
            "the {receiver} has been silent for {seconds:.1f} s", "if that goes on, the {sender} times out"
        ),
    },
    NoteCode(
        "snapshot-crc",
        "error",
        "The rebuilt snapshot does not match its CRC.",
        "Check the delta's base and its items' sizes with -V.",
    ): {
        "wrong-crc": Words(
            _probably("the rebuilt snapshot sums to {total}, and its CRC is {crc}"),
            _CLIENT_DROPS + ", and after ten such asks for a whole one",
            "crc",
        ),
    },
    NoteCode(
        "snapshot-full",
        "info",
        "A snapshot is at the games' cap of 1,023 or 1,024 items, so the server may be leaving some out.",
        "Send fewer items, such as only those near the player.",
    ): {
        "snapshot-full": Words(
            "the snapshot has {count:,} items, the games' cap", "the server may be leaving some out", "data"
        ),
    },
    NoteCode(
        "snapshot-base-missing",
        "info",
        "A snapshot's base is not in the capture. Items show as deltas, and with their values once they "
        "have been removed and sent again. It is said once, until a snapshot can be rebuilt.",
        "Start the capture before the client joins.",
    ): {
        "base-not-captured": Words(_MISSING_BASE % "is not in the capture", _SHOWN_AS_DELTA, "delta_tick"),
        "base-forgotten": Words(
            _MISSING_BASE % "was forgotten to save memory", _SHOWN_AS_DELTA, "delta_tick"
        ),
        "base-not-pasted": Words(
            "the base is not in this packet, and --together looks for it in the others",
            "without it, items show as deltas",
            "delta_tick",
        ),
    },
    NoteCode(
        "removed-in-0.7",
        "info",
        "A 0.7 connection carries what 0.7 dropped: laser_damage, or sound 15, 21, 22 or 23 as sound_world.",
        "Leave it out when the client speaks 0.7.",
    ): {
        "laser-damage": Words(
            "the list still has 0.6's laser_damage",
            "a 0.7 client reads that as player_collision, and player_collision as player_hooking",
            "player_collision",
        ),
        "moved-sound": Words(
            "sound_world carries {sound}, for which 0.7 has the bit {bit} in a character's triggered_events",
            "a 0.7 client still plays it, and so may play it twice",
            "data",
        ),
    },
}

_BY_KIND: Final = {kind: (code, words) for code, kinds in WORDS.items() for kind, words in kinds.items()}


def kinds_of(*codes: str) -> frozenset[str]:
    return frozenset(kind for code, kinds in WORDS.items() if code.name in codes for kind in kinds)


MALFORMED: Final = kinds_of("malformed")
# What may explain why a connection goes no further. The lack of an answer explains nothing.
_SYMPTOMS = ("no-reply", "unreachable", "other-address", "chunk-stuck")
FAULTS: Final = kinds_of(
    *(code.name for code in WORDS if code.severity != "info" and code.name not in _SYMPTOMS)
)


def add_notes(packet: Packet) -> None:
    """Words all of the packet's facts. Whoever adds a fact to a packet that is held back calls this again."""
    packet.notes = [_note(fact, packet) for fact in packet.facts]


def as_cause(fact: Fact) -> str:
    return f"in frame {fact.frame}, {_finding(fact, _values(fact))}"


def _note(fact: Fact, packet: Packet) -> Note:
    code, words = _BY_KIND[fact.kind]
    message = fact.message_of(packet)
    if (fixed := words.fixed) is not None and fact.cause is None and not fact.values:
        return code.note(fixed[0], fixed[1], message, words.field)
    values = _values(fact)
    values["dialect"] = packet.dialect
    if fact.kind == "join-refused":  # a fact holds no text from the wire, as that may be secret
        values["reason"] = quoted(packet.messages[0].fields["reason"])
    finding, consequence = _finding(fact, values), _filled(words.consequence, values)
    note = code.note(finding, consequence, message, _filled(words.field, values))
    if advice := values.get("advice"):
        note.text, note.finding = f"{note.text}. {advice}", f"{finding}. {advice}"
    return note


def _values(fact: Fact) -> Values:
    receiver = "server" if fact.direction == "to_server" else "client"
    values: Values = {
        "sender": SENDER[fact.direction],
        "receiver": receiver,
        "name": fact.name,
        **fact.values,
    }
    if fact.cause:
        values["cause"] = as_cause(fact.cause)
    return values


def _finding(fact: Fact, values: Values) -> str:
    finding = _filled(_BY_KIND[fact.kind][1].finding, values)
    if fact.cause and fact.kind in MALFORMED:
        return f"{_finding(fact.cause, _values(fact.cause))}, so {finding}"
    return finding


def _filled(template: Template, values: Values) -> str:
    text = template if isinstance(template, str) else template(values)
    return text.format_map(values) if "{" in text else text
