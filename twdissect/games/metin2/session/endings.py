"""States the findings on a connection that is over. Most faults count only by what the peer did next."""

import re
from collections.abc import Iterator
from math import inf
from typing import Final

from msgspec.structs import replace

from twdissect.capture.net.tcp import EITHER_SIDE, RST, TcpStream
from twdissect.capture.records import Segment
from twdissect.common.compiled import Serializable
from twdissect.common.text import quoted
from twdissect.engine.conversation import SENDER, WAY_OF, Conversation
from twdissect.engine.findings import PEER, Finding, Party, Side
from twdissect.engine.flow import Context
from twdissect.games.metin2.session.attempt import PATIENCE_SECONDS, close_of
from twdissect.games.metin2.session.login import CHARACTER_LISTS, LOGIN_ROLES, LoginProgress, outcome_clause
from twdissect.games.metin2.session.milestone import Milestone
from twdissect.games.metin2.session.ping import PING_ROLES, PingCheck
from twdissect.games.metin2.session.route import ADDRESS, PlayerRoute
from twdissect.games.metin2.stream.phases import LOGINS
from twdissect.model.records import Message, Packet

ENDING_ROLES: Final = LOGIN_ROLES | PING_ROLES | {"chat"}

REACTION_SECONDS: Final = 3.0  # within which a receiver closes on a packet that it cannot take
COUNTDOWN_SECONDS: Final = 15.0  # a server waits 10 s after a wrong version, and after a request to log out
LOADING_SECONDS: Final = 30.0  # that a client may take, if the connection stays open
PONG_SECONDS: Final = 59.0  # a server closes when the next ping is due, by default after a minute

_OFFERS: Final = ("warp", *CHARACTER_LISTS)
_CLIENTS_FAULTS: Final = ("WRONGPWD", "NOID", "BLOCK", "BLKLOGIN", "WEBBLK", "WRONGMAT", "VERSION")
_SURE_FAULTS: Final = ("sequence-mismatch", "peer-mismatch")
_BROKEN_RULES: Final = (*_SURE_FAULTS, "malformed", "unknown-message")
_LOGOUT: Final = re.compile(r"/(quit|logout)\b")
# The notice is in the server's language.
_VERSION: Final = re.compile(
    r"(?is)(?=.*(vers|wersj|verz|sürüm|верси|버전)).*(client|klien|istemci|клиент|클라이언트)"
)


class Endings(Serializable):
    def __init__(self, context: Context, conversation: Conversation) -> None:
        self._conversation = conversation
        self.login = LoginProgress(conversation)
        self._ping, self._route = PingCheck(conversation), PlayerRoute(context, conversation)
        self._version_notice: Milestone | None = None
        self._logout: Milestone | None = None
        self._faults: dict[Side, Milestone] = {}  # by sender: the first note of its latest run of them
        self._damaged_at: dict[Side, int] = {}  # the last frame in which a side's packets may be misread
        self._end = inf
        self._stream: TcpStream | None = None  # these two once the connection is judged
        self._client_is_forward = True

    def see(self, role: str, message: Message, packet: Packet, phase: str) -> None:
        if role == "chat":
            self._see_chat(message, packet)
            return
        if role in PING_ROLES:
            self._ping.see(role, message, packet)
        self.login.see(role, message, packet, phase)
        if role == "phase" and phase in ("loading", "game"):
            self._route.stay()
        elif message.uncertain:
            return
        elif role in LOGINS:
            self._route.see_login(role, message, packet)
        elif role in _OFFERS or (role == "auth_success" and message.fields.get("result")):
            self._route.see_offer(role, message, packet)

    def see_notes(self, packet: Packet) -> None:
        side = SENDER[packet.direction]
        for note in packet.notes:
            if note.code not in _BROKEN_RULES:
                continue
            if note.code not in _SURE_FAULTS:
                self._damaged_at[side] = packet.frame
            first = self._faults.get(side)
            is_surer = first and first.name not in _SURE_FAULTS and note.code in _SURE_FAULTS
            if not first or is_surer or (packet.time or 0) - (first.time or 0) > REACTION_SECONDS:
                # Around a login, the bytes that a note quotes may be a password's.
                is_safe = self._conversation.entered or note.code == "peer-mismatch"
                rule = (
                    "a wrong sequence byte" if note.code in _SURE_FAULTS else "bytes that are no valid packet"
                )
                detail = note.text.split("; ")[0] if is_safe else rule
                self._faults[side] = Milestone(note.code, packet, detail)

    def _see_chat(self, message: Message, packet: Packet) -> None:
        text = str(message.fields.get("message", ""))
        if message.kind == "CG":
            if _LOGOUT.match(text):
                self._logout = Milestone("logout", packet)
        elif message.fields.get("type") == "notice" and _VERSION.match(text):
            self._version_notice = Milestone("chat", packet, text)

    def judge(self, stream: TcpStream, client_is_forward: bool, is_readable: bool, has_source: bool) -> None:
        conversation, login, close = self._conversation, self.login, stream.close
        self._stream, self._client_is_forward = stream, client_is_forward
        self._end = inf if close is None or close.time is None else close.time
        if close and not close.flags & EITHER_SIDE:
            conversation.close = close_of("client" if stream.closer == client_is_forward else "server", close)
        is_emblem_link = login.login is not None and login.login.name == "mark_login"
        if is_readable and not (conversation.is_browsing or is_emblem_link):
            for finding in self._findings(bool(close), has_source):
                is_about_address = finding.cause in ("unreachable", "unknown")
                conversation.state(ADDRESS if is_about_address else finding.cause, finding)
            is_accepted = login.outcome and login.outcome.name == "auth_success" and login.outcome.detail
            is_whole = not (conversation.lacks_frames or "server" in self._damaged_at)
            if (login.login or login.request) and not is_accepted and (is_whole or conversation.missing_step):
                conversation.entered = bool(conversation.entered)
        if conversation.close and not conversation.findings:
            conversation.close = replace(conversation.close, text=conversation.ending)

    def _findings(self, is_over: bool, has_source: bool) -> Iterator[Finding]:
        conversation, outcome = self._conversation, self.login.outcome
        closer = conversation.close.side if conversation.close else None
        found = [
            self._refusal(outcome),
            self._wrong_version(closer),
            self._broken_rule(closer, has_source),
            self._bad_address(is_over),
            self._stall(is_over, closer),
            self._missing_pong(is_over, closer),
        ]
        yield from filter(None, found)
        is_expected = (outcome and outcome.name in ("warp", "auth_success")) or conversation.next
        if closer != "server" or any(found) or is_expected or self._age(self._logout) <= COUNTDOWN_SECONDS:
            return
        if self.login.login and not conversation.entered:
            yield Finding("unknown", self._end, "The capture shows no reason for the close.")
        else:
            yield Finding("kicked", self._end, "The capture does not show why the server ended the game.")

    def _refusal(self, outcome: Milestone | None) -> Finding | None:
        if not outcome or not (
            outcome.name == "login_failure" or (outcome.name, outcome.detail) == ("auth_success", 0)
        ):
            return None
        text = f"In frame {outcome.frame}, {outcome_clause(outcome)}."
        return Finding("refused", outcome.time, text, "client" if outcome.detail in _CLIENTS_FAULTS else None)

    def _wrong_version(self, closer: Side | None) -> Finding | None:
        notice = self._version_notice
        if not notice or closer == "client" or self._age(notice) > COUNTDOWN_SECONDS:
            return None
        text = f"In frame {notice.frame}, the server refused the client's version: {quoted(notice.detail)}."
        return Finding("refused", notice.time, text, "client")

    def _broken_rule(self, closer: Side | None, has_source: bool) -> Finding | None:
        """Without the source, bytes that make no packet may be a fork's, and no fault."""
        for side, fault in self._faults.items():
            is_sure = fault.name in _SURE_FAULTS or has_source
            is_fatal = closer == PEER[side] if closer else is_sure
            if is_fatal and (is_sure or side == "client") and self._age(fault) <= REACTION_SECONDS:
                text = f"The {PEER[side]} cannot accept the {side}'s frame {fault.frame}: {fault.detail}."
                if not is_sure:
                    text += " If the server is a fork, give its source with --headers to be sure."
                # Of two sources either may be wrong, and the server's does not tell what a client takes.
                is_blamed = is_sure and side == "client" and fault.name != "peer-mismatch"
                return Finding("protocol-error", fault.time, text, side if is_blamed else None)
        return None

    def _bad_address(self, is_over: bool) -> Finding | None:
        conversation, offer = self._conversation, self._route.offer
        is_followed = conversation.next is not None and ADDRESS not in conversation.findings
        is_misread = offer and any(each.name == offer.name for each in conversation.layouts.values())
        if not offer or is_followed or is_misread or not (is_over or offer.name == "warp"):
            return None
        return self._route.bad_address()

    def _stall(self, is_over: bool, closer: Side | None) -> Finding | None:
        login, request = self.login, self.login.request
        if not request or not self._shows_silence(login.awaited, request):
            return None
        is_loading, waited = request.name == "phase loading", self._age(request)
        is_long = waited >= PATIENCE_SECONDS
        if is_over and not (is_long or is_loading or closer == "server"):
            return None
        awaited, owed = login.awaited, request.detail
        self._conversation.missing_step = awaited, owed
        place = "at the loading screen" if is_loading else "before the game"
        span = f" in {waited:,.1f} s" if waited < inf else ""
        text = f"The login stalled {place}: the {awaited} sent no {owed}{span}, "
        text += f"after {request.name} in frame {request.frame}."
        at_fault: Party | None = awaited if is_long and self._has_received(awaited, request) else None
        if awaited == "client" and (fault := self._faults.get("server")):
            text += f" The server's frame {fault.frame} may be the reason: {fault.detail}."
            at_fault = None
        elif is_loading and not login.has_character:
            text, at_fault = f"{text} The capture shows no main_character, which a client waits for.", None
        patience = LOADING_SECONDS if is_loading else 2 * PATIENCE_SECONDS
        due = None if is_over else (request.time or 0) + patience
        return Finding("join-stalled", request.time, text, at_fault, due=due)

    def _missing_pong(self, is_over: bool, closer: Side | None) -> Finding | None:
        ping = self._ping.unanswered
        if not ping or closer == "client" or not self._shows_silence("client", ping):
            return None
        if self._age(ping) < (PATIENCE_SECONDS if closer else PONG_SECONDS):
            return None
        text = f"The client sent no pong for the ping in frame {ping.frame}"
        if self._has_received("client", ping):
            text += ", though TCP delivered it."
            return Finding("protocol-error", ping.time, text, "client") if is_over else None
        text += ". Either the client stopped, or the path was cut."
        return Finding(
            "silent", ping.time, text, due=None if is_over else (ping.time or 0) + 2 * PONG_SECONDS
        )

    def _shows_silence(self, side: Side, since: Milestone) -> bool:
        """Whether all that a side has sent since is captured and read."""
        gaps = self._conversation.gaps
        is_whole = not (gaps and gaps.missing.get(WAY_OF[side]))
        return is_whole and self._damaged_at.get(side, 0) < since.frame

    def _has_received(self, side: Side, sent: Milestone) -> bool:
        is_sent_forward = (side == "server") == self._client_is_forward
        return self._stream is not None and self._stream.is_delivered(sent.sequence, is_sent_forward)

    def _age(self, milestone: Milestone | None) -> float:
        """Seconds from it to the close; infinite without either."""
        return inf if milestone is None or milestone.time is None else self._end - milestone.time


def ending(trouble: str, close: Segment | None, closer: Side, is_link: bool) -> str:
    """The sentence on how a connection ended. `close` is its first FIN or RST."""
    if close is None:
        last = "the capture ends with the connection open"
    elif close.flags & EITHER_SIDE:  # a traffic log that does not say who closed
        last = "the stream ended"
    else:
        name = {"client": "connecting core", "server": "listening core"}[closer] if is_link else closer
        last = f"the {name} {'reset' if close.flags & RST else 'closed'} the connection"
    sentence = f"{trouble}, and {last}." if trouble else f"{last}."
    return sentence[0].upper() + sentence[1:]
