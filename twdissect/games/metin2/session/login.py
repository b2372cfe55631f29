"""How far a connection has come: its login, what the server made of that, and who owes the next packet."""

from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.common.text import quoted
from twdissect.engine.conversation import Conversation
from twdissect.engine.findings import Side
from twdissect.games.metin2.players import MAIN_CHARACTERS
from twdissect.games.metin2.session.milestone import Milestone
from twdissect.games.metin2.stream.phases import LOGIN_PHASES, LOGINS
from twdissect.model.records import Message, Packet

CHARACTER_LISTS: Final = ("login_success3", "login_success4")
VERSIONS: Final = ("client_version", "client_version2")
# The packets that settle how a connection goes, and the field that says how.
_OUTCOMES: Final = {
    "login_failure": "status",
    "auth_success": "result",
    "warp": "port",
    **dict.fromkeys(MAIN_CHARACTERS, "name"),
}
# By a packet or a phase: what the side that receives it owes.
_OWED: Final = {
    "handshake": "handshake",
    "key_agreement": "key_agreement",
    "key_challenge": "key_response",
    "key_response": "next phase",
    "phase login": "login",
    "phase auth": "login",
    **dict.fromkeys(LOGINS, "character list"),
    "login3": "auth_success",
    "player_select": "phase loading",
    "phase loading": "enter_game",
    "enter_game": "phase game",
}
_OPENING: Final = ("handshake", "key_agreement", "key_challenge", "key_response")
_ANSWERS: Final = (*CHARACTER_LISTS, "login_failure", "auth_success", "warp", "phase select", "phase game")
LOGIN_ROLES: Final = frozenset([*_OWED, *_OUTCOMES, *CHARACTER_LISTS, *VERSIONS, "phase", "state_checker"])


class LoginProgress(Serializable):
    def __init__(self, conversation: Conversation) -> None:
        self._conversation: Conversation = conversation
        self.login: Milestone | None = None
        self.outcome: Milestone | None = None  # the latest
        self.request: Milestone | None = None  # that is still unanswered; its detail is what is owed
        self.awaited: Side = "client"  # who owes that
        self.has_character: bool = False
        self._step_frame: int = 0  # a packet whose framing was in doubt may be seen after its answer

    def see(self, role: str, message: Message, packet: Packet, phase: str) -> None:
        is_from_client = message.kind == "CG"
        if message.uncertain and role != "phase":
            if is_from_client == (self.awaited == "client") and packet.frame >= self._step_frame:
                self.request = None  # it may be the answer
            self.has_character |= role in MAIN_CHARACTERS
            return
        self._follow(f"phase {phase}" if role == "phase" else role, message, packet, phase)
        if role in _OUTCOMES and not is_from_client:
            self.outcome = Milestone(role, packet, message.fields.get(_OUTCOMES[role]))
            self.has_character |= role in MAIN_CHARACTERS
        elif role in CHARACTER_LISTS:
            self.outcome = None  # an earlier refusal is over
        elif role in VERSIONS and isinstance(message.fields.get("timestamp"), str):
            self._conversation.client_version = message.fields["timestamp"] or None
        elif self.login is None and is_from_client:
            if role in LOGINS:
                self.login = Milestone(role, packet)
            elif role == "state_checker" and (phase == "handshake" or phase in LOGIN_PHASES):
                self._conversation.is_browsing, self.outcome = True, Milestone(role, packet)

    def _follow(self, step: str, message: Message, packet: Packet, phase: str) -> None:
        is_from_client = message.kind == "CG"
        if step == "phase game":
            self._conversation.entered = True
        if packet.frame < self._step_frame:
            return
        if step in _ANSWERS:
            self.request, self._step_frame = None, packet.frame
        elif (
            step in _OWED and phase not in ("game", "dead") and (step not in _OPENING or phase == "handshake")
        ):
            owed = "next phase" if is_from_client and step in _OPENING else _OWED[step]
            self.request = Milestone(step, packet, owed, message.order)
            self.awaited, self._step_frame = "server" if is_from_client else "client", packet.frame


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
