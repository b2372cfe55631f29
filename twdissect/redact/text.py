"""Finds the secrets in text that need no knowledge of a game. docs/saving.md has the rules.

A secret reaches to the end of its line, or of the quotes around its command:

    Use '/load tee ball' to continue    ->  Use '/load ***' to continue
    Your password is hunter2            ->  Your password is ***
"""

import re
from collections.abc import Callable
from functools import cache
from typing import Final

Spans = list[tuple[int, int]]  # each a start and an end

_PASSWORD: Final = r"pass(?:wo?r?d|wort|phrase)?|pwd?|secret|token"
_WORD: Final = rf"{_PASSWORD}|pin|code|log_?[io]n|sign_?(?:in|up)|reg(?:ister)?|auth|timeout"
_COMMAND: Final = (
    rf"(?:[a-z0-9]+_){{0,4}}(?:acc|change|ch|set|new|reset|re)?(?:{_WORD})(?:_[a-z0-9]+){{0,4}}|save|load"
)
_SETTING: Final = rf"(?:[a-z0-9]+_){{1,6}}(?:[a-z]{{0,9}}(?:password|key)|{_PASSWORD})"
_PLACEHOLDER: Final = r" ?(?:<[\w ]+>|\??[a-z]?\[[\w ]+\])"  # as in a usage message
_PROSE: Final = (  # words with which a sentence goes on after "/login" or "password"
    r"(?:to|for|or|and|if|in|on|of|with|is|was|has|must|can|will|not|too|no|now|the|that|first|again|before"
    r"|please|command|wrong|invalid|incorrect|correct|empty|set|reset|[a-z]+(?:ed|ly))(?![^\s.,!?])"
)
_QUOTED_BY: Final = (
    r"(?:(?<=['\"(;>\]\0])|(?<=[:;>=\]] )|(?<=used ))"  # in a log's line, or after another command
)
_IN_ANY_LANGUAGE: Final = r"passw(?:or[dt]|d)|parola|[sş]ifre(?:niz)?|has[lł]o|senha|contrase[nñ]a|пароль"
_TAKES_ONE: Final = r"log_?[io]n|register|password|timeout"  # whose names tell it even in a damaged command
_BEFORE_SECRET: Final = (
    rf"^\s*[/\\!.](?:{_COMMAND})\s+"
    rf"|^\s*\S(?:{_TAKES_ONE})\s+(?!{_PROSE})"  # with a wrong character for the slash
    rf"|(?<=\w_)password(?=[^\s_]\S{{4}})|^/(?:{_TAKES_ONE})(?=[^\s_]\S{{5}})"  # or for the space
    rf"|(?:{_QUOTED_BY}/(?:{_COMMAND})\s+|(?<=\s)/(?:{_COMMAND})\s+(?!{_PROSE}))(?!{_PLACEHOLDER})"
    r"|(?:(?<=[;'])|(?<=; ))(?:password|login|timeout)\s+"
    rf"|\b(?:{_SETTING})(?:\s+|\s*[:=]\s*)"
    rf"|\b(?:{_IN_ANY_LANGUAGE}|pass(?=: )|pw(?=:))\s?[:=](?!=)\s*"
    rf"|[?&]\w*(?:{_PASSWORD}|key|sig(?:nature)?|auth)=|/webhooks/"
)
_ANNOUNCED: Final = (
    rf"\b(?:{_IN_ANY_LANGUAGE})(?: (?:for|of) \S+)? "
    rf"(?:ist?(?: now)?|was|(?:\w+ ){{0,2}}(?:set|reset|changed) to):?\s++(?!{_PROSE})"
    rf"|\b(?:{_IN_ANY_LANGUAGE})\s++(?!{_PROSE}|{_PLACEHOLDER})(?=\S+$|['\"]|\S*\d)"
    r"|\b(?:pin|code|token|key)(?: is:?|:)\s+(?=\S*\d)"
)
_URL_PASSWORD: Final = (
    r"://[^\s/:@\[]*:(?!\d+(?![\w@]))([^\s@]{1,200}(?=@)|[^\s/]+)"  # a number alone is a port
)
_CHAT_COMMAND: Final = (
    r"\s*(?:/\s*|!(?=\w))([^\s:=,\"\udca0]*)[\s:=,\udca0]*"  # the last is a stray no-break space
)
# Nearly all text lacks a hint, which is far quicker to tell. Each hint starts with one of the stems.
_HINT: Final = (
    rf"(?:{_WORD}|{_IN_ANY_LANGUAGE}|save|load|key|sig|signature)[\s_:=]"
    rf"|://|/webhooks/|_password|(?<=^/)(?:{_TAKES_ONE})"
)
_STEMS: Final = (
    "pass", "pw", "secret", "token", "pin", "code", "log", "sig", "reg", "auth", "timeout", "save", "load",
    "key", "://", "/webhooks/", "_pass", "parola", "sifre", "şifre", "has", "senha", "contrase", "пароль",
)  # fmt: skip


@cache
def pattern(text: str) -> re.Pattern[str]:
    """Compiled when it is first needed, which spares start-up."""
    return re.compile(text, re.IGNORECASE)


def is_secret_name(name: str) -> bool:
    """Whether the name of a command, a setting or a field says that it takes a secret."""
    return bool(pattern(f"/?(?:{_COMMAND}|{_SETTING})").fullmatch(name.strip()))


def secret_spans(text: str, may_announce: bool = False) -> Spans:
    """With `may_announce`, the text is a server's, which may tell a password in a sentence."""
    if not _has_hint(text):
        return []
    spans = [
        *after(_BEFORE_SECRET, text),
        *(found.span(1) for found in pattern(_URL_PASSWORD).finditer(text)),
    ]
    return [*spans, *after(_ANNOUNCED, text)] if may_announce else spans


def _has_hint(text: str) -> bool:
    # The patterns take both Turkish forms of i for an i.
    lower = text.lower() if text.isascii() else text.casefold().replace("i\u0307", "i").replace("ı", "i")
    for stem in _STEMS:
        start = lower.find(stem)
        while start >= 0:
            if pattern(_HINT).match(lower, start):
                return True
            start = lower.find(stem, start + 1)
    return False


def after(opening: str, text: str) -> Spans:
    """What follows each match of the pattern `opening`."""
    spans: Spans = []
    search, end = pattern(opening).search, 0
    while found := search(text, end):
        start = found.end()
        end = text.find("\n", start)
        if end < 0:
            end = len(text)
        quote = text[found.start() - 1 : found.start()]
        if quote in ("'", '"') and quote in text[start:end]:
            end = text.rindex(quote, start, end)
        if start < end:
            spans.append((start, end))
    return spans


def has_command(text: str) -> bool:
    """Whether it may hold a chat command."""
    return "/" in text or "!" in text


def command_arguments(text: str, start: int, is_harmless: Callable[[str, str], bool]) -> Spans:
    """Those of a chat command at `start`, unless `is_harmless` with that name and those arguments."""
    found = pattern(_CHAT_COMMAND).match(text, start) if has_command(text) else None
    if not found or found.end() == len(text) or is_harmless(found[1].lower(), text[found.end() :]):
        return []
    return [(found.end(), len(text))]


def merged(spans: Spans) -> Spans:
    """In order, and with those that touch joined."""
    joined: Spans = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined
