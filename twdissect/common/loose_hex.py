"""Reads hex as people and programs write it: `040a`, `04 0A`, `04:0a`, `0x04, 0x0a`, `\\x04\\x0a`."""

import re

_NUMBER = re.compile(r"(0x|\\x|[$%])?((?:(?!0x)[0-9a-f])++)", re.IGNORECASE)
_WORD = re.compile(rf"(?:{_NUMBER.pattern})++", re.IGNORECASE)


class NotHex(ValueError):
    def __init__(self, word: str, cause: str) -> None:
        super().__init__(cause)
        self.word = word


def loose_hex(text: str, separators: str = ",:-", pads: bool = False) -> bytes:
    """White space always separates. With `pads`, `0x4` is a byte, as in source code. Raises `NotHex`."""
    try:
        return bytes.fromhex(text)
    except ValueError:
        text = text.translate(dict.fromkeys(map(ord, separators), " "))
    data = bytearray()
    for found in re.finditer(r"\S+", text):  # a list of the words would take 20 times the text's memory
        word = found[0]
        if not _WORD.fullmatch(word):
            raise NotHex(word, "is not hex")
        for prefix, digits in map(re.Match.groups, _NUMBER.finditer(word)):
            if pads and prefix and len(digits) == 1:
                digits = "0" + digits
            if len(digits) % 2:
                raise NotHex(word, "has an odd number of hex digits")
            data += bytes.fromhex(digits)
    return bytes(data)
