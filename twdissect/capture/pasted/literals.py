"""Parses bytes as source code and consoles write them: strings, arrays of numbers, and Node's buffers.

Each literal is a packet, except that literals are joined where C or Python would join them. `* 8` and
`+ bytes(8)` are understood, as packets are often padded so. Other code is skipped, unless it holds more
hex or works on a literal: then the packet would silently be another, so the text is refused.
"""

import re
from collections.abc import Iterator

from twdissect.capture.lines import excerpt
from twdissect.capture.pasted.plain import parse_hex
from twdissect.capture.pasted.text import MAX_PASTED_BYTES, STRING, UNCLOSED_STRING, Warn, bad_line

LITERAL = re.compile(
    rf"(?:(?P<prefix>\b[bB])?(?P<string>{STRING})"
    r"""|(?P<array>\{[^{}'"<]*+\}|(?<![\w\]'")])\[[^\[\]{}'"<]*+\](?!\s*=))"""
    r"|<Buffer(?P<buffer>[^<>]*+)>"
    r"|\b(?:bytes|bytearray)\((?P<zeros>\d{1,9})\)"
    rf"|(?P<unclosed>{UNCLOSED_STRING}))"
    r"(?:[ \t]*+\*[ \t]*+(?P<times>\d{1,9})\b)?"
)
# An address as `recvfrom` returns it, Node's words, and the keys of JSON.
LABEL = re.compile(r"(?:\d+\.){3}\d+|[0-9a-f:]*::[0-9a-f:.]*|localhost|hex|Buffer")
KEY = re.compile(r"\s*+:\s*+(?=[\[{'\"]|b['\"])")
LOG_TAG = re.compile(r"\[(?:[^\s,]*|.*[g-wyz:].*)\]", re.IGNORECASE)
TEXT_FOLLOWS = re.compile(r"[ \t:]*+[\w\[<{'\"]")

CONVERSION = r"(?:\b(?:bytes|bytearray|(?:bytes|bytearray)\.fromhex|(?:binascii\.)?unhexlify)\()?"
CONCATENATION = re.compile(rf"[\s)\\]*+(?:\+|\w++\s*+\+=)[\s\\]*+{CONVERSION}\s*+")
OPERATOR_AFTER = re.compile(r"[ \t)]*+(?:[.\[]|-(?!>))|[\s)\\]*+[+*%]")
OPERATOR_BEFORE = re.compile(
    r"[+*%][\s\\(]*+(?:[\w.]{1,40}\(\s*+)?\Z|\bf\Z"
    r"|\+=| \+ |\b(\w++) = \1\b|\.(?:append|extend|insert|concat|[lr]just)\("  # on a variable
)
DECLARED_SIZE = re.compile(r"\[(\d{1,9})\]\s*+=\s*+\Z")
STRAY_HEX = re.compile(
    r"\b0x[0-9a-f]+,|\\x[0-9a-f]|\b(?:[0-9a-f]{2}[ ,]+){2}[0-9a-f]{2}\b|\b[0-9a-f]{12}"
    r"|(?<=: )(?:[0-9a-f]{2} [0-9a-f]{2}|(?=\d*+[a-f])[0-9a-f]{4,})(?=\n|\Z)",
    re.IGNORECASE,
)

ESCAPE = re.compile(r"\\(?:x(?P<hex>[0-9a-fA-F]{2})|(?P<octal>[0-3][0-7]{2}|[0-7]{1,2})|(?P<letter>.))")
ESCAPED_LETTERS = dict(zip("abefnrtv\\'\"?", "\a\b\x1b\f\n\r\t\v\\'\"?", strict=True))
CAST = re.compile(r"\((?:byte|char|unsigned char|uint8_t)\)")
DECIMAL = re.compile(r"0|-?[1-9][0-9]{0,8}")


def has_literals(code: str) -> bool:
    return any(opener in code for opener in ("'", '"', "{", "[", "<Buffer"))


def parse_literals(code: str, warn: Warn) -> list[bytes]:
    literals = list(_find(code))
    is_decimal = _is_decimal([found["array"] for _, found, _ in literals if found["array"]], warn)
    packets: list[bytearray] = []
    in_expression = False  # strings on lines of their own, as `print` leaves them, stay apart
    follows_string, room = False, len(code) + MAX_PASTED_BYTES
    for before, found, line in literals:
        glue = before.strip()
        is_adjacent = glue == "\\" or (not glue and (in_expression or "\n" not in before))
        is_joined = CONCATENATION.fullmatch(before) or (is_adjacent and follows_string and found["string"])
        if not (is_joined and packets):
            _refuse_operators(before, line - before.count("\n"), follows_literal=bool(packets))
            packets.append(bytearray())
            in_expression = glue.endswith(("=", "("))
        follows_string = bool(found["string"])

        data = _value(found, line, is_decimal)
        times = int(found["times"] or 1) * int(found["zeros"] or 1)
        room -= len(data) * times
        if room < 0:
            raise bad_line(line, f"the repeated bytes are over the limit of {MAX_PASTED_BYTES:,}")
        packets[-1] += data * times
        if found["array"] and (size := DECLARED_SIZE.search(before)) and int(size[1]) != len(data):
            warn(
                f"line {line}: the array's size is {size[1]}, but only the {len(data)} listed bytes were read"
            )
    if literals:
        _, last, line = literals[-1]
        _refuse_operators(code[last.end() :], line + last[0].count("\n"), follows_literal=True)
    return [bytes(packet) for packet in packets if packet]


def _find(code: str) -> Iterator[tuple[str, re.Match[str], int]]:
    """Each literal that holds bytes, with the code since the last one and its line."""
    position, line = 0, 1
    for found in LITERAL.finditer(code):
        if not _holds_bytes(found):
            continue
        before = code[position : found.start()]
        _refuse_stray_hex(before, line)
        line += before.count("\n")
        yield before, found, line
        position, line = found.end(), line + found[0].count("\n")
    _refuse_stray_hex(code[position:], line)


def _holds_bytes(found: re.Match[str]) -> bool:
    code, start, end = found.string, found.start(), found.end()
    if found["string"] and not found["prefix"]:
        return not (LABEL.fullmatch(found["string"][1:-1]) or KEY.match(code, end))
    if found["array"]:
        return not (TEXT_FOLLOWS.match(code, end) and LOG_TAG.fullmatch(found["array"][:200]))
    if found["zeros"]:  # alone, it is more likely a log's "bytes(20)"
        return code[max(0, start - 80) : start].rstrip().endswith(("+", "+=")) or "+" in code[end : end + 2]
    return True


def _refuse_stray_hex(code: str, line: int) -> None:
    if stray := STRAY_HEX.search(code):
        line += code.count("\n", 0, stray.start())
        cause = "is outside any closed array or string; paste only the bytes, in one notation"
        raise bad_line(line, f"{excerpt(code[stray.start() :].splitlines()[0])} {cause}")


def _refuse_operators(code: str, line: int, follows_literal: bool) -> None:
    found = (OPERATOR_AFTER.match(code) if follows_literal else None) or OPERATOR_BEFORE.search(code)
    if found:
        line += code.count("\n", 0, found.end() - 1)
        shown = code[code.rfind("\n", 0, found.end() - 1) + 1 :].partition("\n")[0].strip()
        raise bad_line(
            line, f"{excerpt(shown)} changes the bytes, but pasted code is never run; paste its result"
        )


def _value(found: re.Match[str], line: int, is_decimal: bool) -> bytes:
    if found["unclosed"]:
        raise bad_line(line, f"the quote at {excerpt(found[0])} is never closed")
    if found["zeros"]:
        return b"\0"
    if found["string"]:
        body = found["string"][1:-1]
        return _unescape(body, line) if found["prefix"] or "\\" in body else parse_hex(body, line)
    if found["buffer"] is not None:
        return parse_hex(found["buffer"], line)
    return b"".join(
        _byte(word, number) if is_decimal and DECIMAL.fullmatch(word) else parse_hex(word, number)
        for number, text in enumerate(found["array"][1:-1].split("\n"), line)
        for word in _words(text)
    )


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


def _is_decimal(arrays: list[str], warn: Warn) -> bool:
    """Whether the numbers without `0x` are decimal."""
    numbers = [word for array in arrays for word in _words(array[1:-1]) if not word.lower().startswith("0x")]
    is_decimal = all(map(DECIMAL.fullmatch, numbers))
    if is_decimal and numbers and all(len(word) == 2 for word in numbers):
        warn("the numbers were read as decimal; if they are hex, leave out the brackets")
    return is_decimal


def _words(text: str) -> list[str]:
    return CAST.sub("", text).replace(",", " ").split()


def _byte(word: str, line: int) -> bytes:
    if not -128 <= int(word) <= 255:
        raise bad_line(line, f"{word} does not fit in a byte")
    return bytes([int(word) & 0xFF])
