"""Where Teeworlds' text holds secrets: in chat commands, console commands, and the log's echoes of both.

The stock commands and settings are those that DDNet (gamecontext.cpp, server.cpp, config_variables.h) and
Teeworlds 0.7.5 register. A command that is given without arguments needs no entry.
"""

from collections.abc import Mapping
from typing import Any, Final

from twdissect.redact.text import (
    Spans,
    after,
    command_arguments,
    has_command,
    is_secret_name,
    pattern,
    secret_spans,
)

_CHAT_WITH_TEXT: Final = (
    "w|whisper|c|converse|me|all|friend|mute|emote|eyeemote|settings|help|list|pause|spec|swap|invite|join"
    "|map|mapinfo|rank|rankteam|teamrank|top5team|teamtop5|times|points|timecp|saytime|timer|rescuemode"
    "|tp|teleport|tpxy|tc|telecursor|hitothers"
)
_CHAT_WITH_NUMBERS: Final = (
    "team|lock|team0mode|top|top5|top5points|dnd|whispers|practice|showothers|showall|specteam|ninjajetpack"
    "|totele|totelecp|addweapon|removeweapon|setjumps|setswitch|invincible"
)
_CONSOLE_WITH_TEXT: Final = (
    r"say|broadcast|echo|exec|status|kick|shutdown|record|reset|restart|(?:server|mod)_alert|change_map"
    r"|(?:name_|un)?ban(?:_range|_region|_region_range)?|name_unban|unban_range|bans_(?:find|save)"
    r"|(?:vote_)?(?:un)?mute(?:id|ip)?|(?:toggle_)?tune\w*|mapbug|vote|remove_vote|add_map_votes|antibot"
    r"|access_(?:level|status)|mod_command|auth_remove|dump_sqlservers|logfile|(?:ec_)?bindaddr"
    r"|sv_(?:name|hostname|map|maprotation|motd|welcome|gametype|server_type|register|region_name|rules_line\d+"
    r"|sql_servername|sqlite_file|announcement_filename|reset_file|input_fifo|client_suggestion\w*"
    r"|banned_versions|dnsbl_host|dnsbl_ban_reason|register_url|maps_base_url|auto_demo_\w+)"
)
_WITH_SECRET: Final = (
    r"cl_timeout_(?:code|seed)|sv_register_extra|auth_(?:add|change)(?:_p)?|add_sqlserver|rcon_(?:auth|login)"
)
_NUMBERS: Final = r"(?:\"?-?\d{1,5}(?:\.\d+)?\"?(?:\s+|$))+"
_QUOTED: Final = r'"(?:\\.|[^"\\])*"'
# These two take another command, which starts where the match ends.
_NESTING: Final = rf'[\s;]*(?:(?:add_vote|bind|force_vote)\s+(?:{_QUOTED}|\S+)|\+?toggle)\s+"?'
_STATEMENT: Final = rf"[\s;]*([^\s;]+)[ \t]*((?:{_QUOTED}|[^;])*)"
_ECHOED: Final = r"(?:\b(?:rcon|cmd)=|added option '.*?' )'(.*)'"
_LOGGED_CHAT: Final = r"(?:\bused |\d:[^:]*: )(?=[/!])"
_BEFORE_SECRET: Final = (
    rf"\b(?:{_WITH_SECRET})(?:\s+|\s*[:=]\s*)"
    r"|\b0\.[67] [0-9a-f]{16}(?=\s*[^\s'\"\0])"  # a version without its NUL runs into the password
)


def in_field(name: str, label: str, text: str, fields: Mapping[str, Any]) -> Spans:
    """The secrets in the text of a field of the message `name`."""
    if name == "cl_command" and label != "name":
        return [] if _is_harmless(str(fields.get("name")).lower(), text) else [(0, len(text))]
    if name == "cl_command" and "arguments" not in fields:  # a name without its NUL runs into them
        return after(r"^\w+\W", text)
    if name == "rcon_cmd":
        return in_console(text) + in_any_text(text, may_announce=True)
    if name == "rcon_auth" and str(fields.get("password") or "")[:1] < " ":  # it may then stand in the name
        return [(0, len(text))] if text else []
    if text.isidentifier() or name == "rcon_cmd_add":  # hundreds of those hold the server's own help texts
        return []
    spans = in_chat(text) if name in ("cl_say", "sv_chat") else []
    if spans and ";" not in text:  # one command, whose arguments are all masked
        return spans
    is_said = name == "cl_say" or (name == "sv_chat" and fields.get("client_id", -1) != -1)
    spans += in_any_text(text, may_announce=not is_said)
    if name == "rcon_line":
        if "'" in text and (echo := pattern(_ECHOED).search(text)):
            spans += in_console(text[: echo.end(1)], echo.start(1))
        if has_command(text) and (chat := pattern(_LOGGED_CHAT).search(text)):
            spans += in_chat(text, chat.end())
    return spans


def in_any_text(text: str, may_announce: bool = False) -> Spans:
    spans = secret_spans(text, may_announce)
    return spans + after(_BEFORE_SECRET, text) if "_" in text or "0." in text else spans


def in_chat(text: str, start: int = 0) -> Spans:
    several = pattern(r"\s*/mc;").match(text, start) if ";" in text else None
    if several is None:
        return command_arguments(text, start, _is_harmless)
    for command in pattern(r"([^\s;]+)\s+([^;]+)").finditer(text, several.end()):
        if not _is_harmless(command[1].lower(), command[2]):
            return [(command.start(2), len(text))]  # a password may have a semicolon
    return []


def in_console(text: str, start: int = 0) -> Spans:
    while True:
        if outer := pattern(_NESTING).match(text, start):
            is_description = "force_vote" in outer[0] and not _names_secret(
                text[outer.end() :].partition(" ")[0]
            )
            if not is_description:
                start = outer.end()
                continue
        statement = pattern(_STATEMENT).match(text, start)
        if statement is None:
            return []
        if statement[2] and takes_secret(statement[1], statement[2]):
            return [(statement.start(2), len(text))]
        start = statement.end()


def takes_secret(command: str, arguments: str) -> bool:
    """A mod's console command may, unless it is given only small numbers."""
    if pattern(f"{_CONSOLE_WITH_TEXT}|force_vote").fullmatch(command):
        return False
    return _names_secret(command) or not pattern(_NUMBERS).fullmatch(arguments)


def _names_secret(command: str) -> bool:
    is_setting = command.lower().startswith(("sv_", "ec_"))  # such as sv_timeout, which is a number
    return bool(pattern(rf"pass|_pwd?$|secret|key$|token$|pin$|code$|{_WITH_SECRET}").search(command)) or (
        not is_setting and is_secret_name(command)
    )


def _is_harmless(command: str, arguments: str) -> bool:
    if pattern(_CHAT_WITH_NUMBERS).fullmatch(command):
        return bool(pattern(r"(?:-?\d{1,3}(?:\s+|$)){1,3}").fullmatch(arguments))
    return not arguments or bool(pattern(_CHAT_WITH_TEXT).fullmatch(command))
