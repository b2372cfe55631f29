"""Finds passwords and codes inside chat lines and console commands.

A secret is whatever follows the name of a command that takes one, up to the end of the line. Mods name
their commands freely, so a name counts if it has a word such as `login` or `password` in it. A command is
looked for where a player types it, and where a log or a reply quotes it:

    /login bob hunter2                  ->  /login ***
    ClientID=0 rcon='sv_password x'     ->  ClientID=0 rcon='sv_password ***'
"""

import re
from collections.abc import Iterator
from functools import cache

from twdissect.fields.field import MASK

_PASSWORD = r"pass(?:wo?r?d|wort|phrase)?|pwd?|secret|token"
_WORD = rf"{_PASSWORD}|pin|code|log_?[io]n|sign_?(?:in|up)|reg(?:ister)?|auth|timeout"
_COMMAND = (
    rf"(?:[a-z0-9]+_){{0,4}}(?:acc|change|ch|set|new|reset|re)?(?:{_WORD})(?:_[a-z0-9]+){{0,4}}|save|load"
)
_SETTING = (
    rf"(?:[a-z0-9]+_){{1,6}}(?:{_PASSWORD}|key)|cl_timeout_(?:code|seed)|sv_register_extra"
    r"|auth_(?:add|change)(?:_p)?|add_sqlserver|rcon_(?:auth|login)"
)
_QUOTED_BY = r"(?:(?<=['\"(;>\]\0])|(?<=[:;>=\]] )|(?<=used ))"  # in a log's line, or after another command
_BY_CONSOLE = r"(?:(?<=;)|(?<=; )|(?<=rcon=')|(?<=cmd='))"
_PLACEHOLDERS = r"(?: ?(?:<[\w ]+>|\??[a-z]?\[[\w ]+\]))+"  # as in a usage message
# These are compiled when they are first needed, which spares start-up.
_BEFORE_SECRET = (
    rf"^\s*[/\\!.](?:{_COMMAND})\s+"
    rf"|{_QUOTED_BY}/(?:{_COMMAND})\s+(?!{_PLACEHOLDERS})"
    rf"|{_BY_CONSOLE}(?:password|login|timeout)\s+"
    rf"|\b(?:{_SETTING})(?:\s+|\s*[:=]\s*)"
    r"|\b(?:password|passwd|pass(?=: '))\s?[:=](?!=)\s*"
    r"|\b0\.[67] [0-9a-f]{16}(?=[^\s'\"\0])"  # a game's version without its NUL runs into the password
)
_IN_CONSOLE = r"\s*(?:password|login|timeout)\s+"
_SECRET_COMMAND = f"/?(?:{_COMMAND}|{_SETTING})"
# Nearly all text lacks one of these two, which is far quicker to tell.
_MARK = re.compile(r"[/\\!.;=:_](?<![^0\s]\.)")  # a sentence's full stop is none
_HINT = re.compile(rf"(?:{_WORD}|save|load|key|sqlserver)[\s_:=]|0\.[67] ")


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


def is_secret_command(name: str) -> bool:
    return bool(_compiled(_SECRET_COMMAND).fullmatch(name.strip()))


def secret_spans(text: str, is_console_command: bool = False) -> Iterator[tuple[int, int]]:
    """The start and the end of each secret."""
    search = _compiled(_BEFORE_SECRET).search
    found = (is_console_command and _compiled(_IN_CONSOLE).match(text)) or search(text)
    while found:
        start = found.end()
        end = text.find("\n", start)
        if end < 0:
            end = len(text)
        quote = text[found.start() - 1 : found.start()]
        if quote in ("'", '"') and quote in text[start:end]:
            end = text.rindex(quote, start, end)
        if start < end:
            yield start, end
        found = search(text, end)


def _has_hint(text: str) -> bool:
    if text.isascii():
        return bool(_HINT.search(text.lower()))  # much quicker than ignoring the case
    return bool(_compiled(_HINT.pattern).search(text))  # which takes both Turkish forms of i for an i


def without_secrets(text: str, is_console_command: bool = False) -> str:
    if text.isidentifier():  # one word, so nothing follows a command
        return text
    if not ((is_console_command or _MARK.search(text)) and _has_hint(text)):
        return text
    pieces: list[str] = []
    position = 0
    for start, end in secret_spans(text, is_console_command):
        pieces += text[position:start], MASK
        position = end
    return "".join([*pieces, text[position:]]) if pieces else text
