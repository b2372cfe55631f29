"""Parses bytes as source code writes them: strings with escapes, and arrays of numbers.

Each literal is a packet, except that strings are joined where C or Python would join them. The code
around them is skipped, unless it holds more hex: that would be dropped silently.
"""

import re
from collections.abc import Iterator

from twdissect.capture.pasted.plain import parse_hex
from twdissect.capture.pasted.text import STRING, UNCLOSED_STRING, Warn, bad_line, excerpt

QUOTED = re.compile(rf"(?P<prefix>\b[bB])?(?P<body>{STRING})|{UNCLOSED_STRING}")
ARRAY = re.compile(r"\{[^{}]*+\}|(?<![\w\]])\[[^\[\]{}]*+\](?!\s*=)")
STRAY_HEX = re.compile(
    r"\b0x[0-9a-f]+,|\\x[0-9a-f]|\b(?:[0-9a-f]{2}[ ,]+){2}[0-9a-f]{2}\b|\b[0-9a-f]{12}", re.I
)

ESCAPE = re.compile(r"\\(?:x(?P<hex>[0-9a-fA-F]{2})|(?P<octal>[0-3][0-7]{2}|[0-7]{1,2})|(?P<letter>.))")
ESCAPED_LETTERS = dict(zip("abfnrtv\\'\"?", "\a\b\f\n\r\t\v\\'\"?", strict=True))
CAST = re.compile(r"\((?:byte|char|unsigned char|uint8_t)\)")
DECIMAL = re.compile(r"0|-?[1-9][0-9]{0,8}")


def has_literals(code: str) -> bool:
    return any(opener in code for opener in "'\"{[")


def parse_literals(code: str, warn: Warn) -> list[bytes]:
    packets = _strings(code) if QUOTED.search(code) else _arrays(code, warn)
    return [bytes(packet) for packet in packets if packet]


def _find(pattern: re.Pattern[str], code: str) -> Iterator[tuple[str, re.Match[str], int]]:
    """Each literal, with the code since the last one and its line."""
    position, line = 0, 1
    for literal in pattern.finditer(code):
        before = code[position : literal.start()]
        _refuse_stray_hex(before, line)
        line += before.count("\n")
        yield before, literal, line
        position, line = literal.end(), line + literal[0].count("\n")
    _refuse_stray_hex(code[position:], line)


def _refuse_stray_hex(code: str, line: int) -> None:
    if stray := STRAY_HEX.search(code):
        line += code.count("\n", 0, stray.start())
        cause = "is outside any closed array or string; paste only the bytes, without a log's prefix"
        raise bad_line(line, f"{excerpt(code[stray.start() :].splitlines()[0])} {cause}")


def _strings(code: str) -> list[bytearray]:
    packets: list[bytearray] = []
    in_expression = False  # strings on lines of their own, as `print` leaves them, stay apart
    for before, string, line in _find(QUOTED, code):
        if not string["body"]:
            raise bad_line(line, f"the quote at {excerpt(string[0])} is never closed")
        glue = before.strip()
        joins = glue in ("\\", "+") or (not glue and (in_expression or "\n" not in before))
        if not (joins and packets):
            packets.append(bytearray())
            in_expression = glue.endswith(("=", "("))
        body = string["body"][1:-1]
        packets[-1] += _unescape(body, line) if string["prefix"] or "\\" in body else parse_hex(body, line)
    return packets


def _unescape(body: str, line: int) -> bytes:
    def character(escape: re.Match[str]) -> str:
        if not escape["letter"]:
            return chr(int(escape["hex"], 16) if escape["hex"] else int(escape["octal"], 8))
        if escape["letter"] not in ESCAPED_LETTERS:
            raise bad_line(line, f"{excerpt(body[escape.start() :])} starts with an invalid escape")
        return ESCAPED_LETTERS[escape["letter"]]

    if not body.isascii():
        raise bad_line(line, "a string holds a character that is not ASCII; write its bytes as \\x escapes")
    return ESCAPE.sub(character, body).encode("latin-1")


def _arrays(code: str, warn: Warn) -> list[bytearray]:
    arrays = [(line, CAST.sub("", array[0][1:-1])) for _, array, line in _find(ARRAY, code)]
    numbers = [word for _, body in arrays for word in _words(body) if not word.lower().startswith("0x")]
    decimal = all(map(DECIMAL.fullmatch, numbers))
    if decimal and numbers and all(len(word) == 2 for word in numbers):
        warn("the numbers were read as decimal; if they are hex, leave out the brackets")

    packets = []
    for first_line, body in arrays:
        packets.append(bytearray())
        for line, text in enumerate(body.split("\n"), first_line):
            for word in _words(text):
                packets[-1] += (
                    _byte(word, line) if decimal and DECIMAL.fullmatch(word) else parse_hex(word, line)
                )
    return packets


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _byte(word: str, line: int) -> bytes:
    if not -128 <= int(word) <= 255:
        raise bad_line(line, f"{word} does not fit in a byte")
    return bytes([int(word) & 0xFF])
