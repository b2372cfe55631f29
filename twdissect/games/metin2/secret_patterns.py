"""Where Metin2's text holds secrets: in chat commands, and in what the server tells a player."""

from collections.abc import Mapping
from typing import Any, Final

from twdissect.redact.text import Spans, command_arguments, pattern, secret_spans

# Those of `cmd_info` in the server's cmd.cpp that take arguments, and no password; and open-mt2's `invoke`.
_HARMLESS: Final = (
    r"stat[-+]?|g?skillup|pvp|pkmode|(?:no)?war|messenger_auth|setblockmode|party_request(?:_accept|_deny)?"
    r"|emotion_allow|(?:french_)?kiss|slap|cube|dice|view_equip|gift|user_horse_\w+|ride|mount|horse_\w+"
    r"|w|warp|go|goto|transfer|i|item|ipurge|purge|m|mob|mob_ld|m[acm]|group|grrandom|level|advance|state"
    r"|n|notice|notice_map|big_notice|user|dc|kill|stun|slow|set|reset|reload|respawn|safebox|setjob"
    r"|setskill(?:other|point)?|(?:make|delete)guild|gwcancel|gstate|(?:event|gete|setq|getq|delq)f(?:lag)?"
    r"|qf|set_state|clear_quest|polymorph|polyitem|book|priv_(?:empire|guild)|block_chat|weaken|xmas_\w+"
    r"|refine_(?:rod|pick)|max_pick|fish_simul|dragon_soul|invoke"
)
_HARMLESS_COMMAND: Final = f"/(?:{_HARMLESS}) "


def in_field(name: str, label: str, text: str, fields: Mapping[str, Any]) -> Spans:
    """The secrets in the text of a field of the packet `name`."""
    if text.isidentifier():
        return []
    if name == "chat" and text.startswith("/") and pattern(_HARMLESS_COMMAND).match(text):
        return []
    speaker = pattern(r"\S+ : ").match(text) if " : " in text else None  # as the server passes on chat
    is_said = bool(speaker) or (name in ("chat", "whisper") and fields.get("type") in ("talk", "normal"))
    spans = secret_spans(text, may_announce=not is_said)
    return spans + in_chat(text, speaker.end() if speaker else 0) if name in ("chat", "whisper") else spans


def in_chat(text: str, start: int = 0) -> Spans:
    return command_arguments(text, start, lambda command, _: bool(pattern(_HARMLESS).fullmatch(command)))
