"""How far a connection has come: its login, and what the server made of that."""

from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.common.text import quoted
from twdissect.engine.conversation import Conversation
from twdissect.games.metin2.players import MAIN_CHARACTERS
from twdissect.games.metin2.session.milestone import Milestone
from twdissect.games.metin2.stream.phases import LOGIN_PHASES, LOGINS
from twdissect.model.records import Message, Packet

# The packets that settle how a connection goes, and the field that says how.
_OUTCOMES: Final = {
    "login_failure": "status",
    "auth_success": "result",
    "warp": "port",
    **dict.fromkeys(MAIN_CHARACTERS, "name"),
}
LOGIN_ROLES: Final = frozenset([*LOGINS, *_OUTCOMES, "state_checker"])


class LoginProgress(Serializable):
    def __init__(self, conversation: Conversation) -> None:
        self._conversation: Conversation = conversation
        self.login: Milestone | None = None
        self.outcome: Milestone | None = None  # the latest

    def see(self, role: str, message: Message, packet: Packet, phase: str) -> None:
        if role in _OUTCOMES and message.kind == "GC":
            self.outcome = Milestone(role, packet, message.fields.get(_OUTCOMES[role]))
        elif self.login is None and message.kind == "CG":
            if role in LOGINS:
                self.login = Milestone(role, packet)
            elif role == "state_checker" and (phase == "handshake" or phase in LOGIN_PHASES):
                self._conversation.is_browsing, self.outcome = True, Milestone(role, packet)


def outcome_clause(outcome: Milestone | None) -> str:
    """For the sentence on how the connection ended."""
    name, detail = (outcome.name, outcome.detail) if outcome else ("", None)
    if name == "login_failure":
        return f"the server refused the login with {quoted(str(detail or ''))}"
    if name == "auth_success":
        return f"the auth server {'refused' if detail == 0 else 'accepted'} the login"
    if name == "warp":
        return f"the server sent the client on to {f'port {detail}' if isinstance(detail, int) else 'a map'}"
    return "the client asked for the channels' status" if name == "state_checker" else ""
