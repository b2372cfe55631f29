"""What the sides must share for any packet to pass: the cipher and the series of sequence bytes."""

import re
from typing import NamedTuple

from twdissect.cpp.constants import literal
from twdissect.games.metin2.source.side import CLIENT, SERVER, Side

KEY_AGREEMENT, XTEA = "key agreement", "XTEA"

_FEATURE_FILES = {SERVER: ("service.h", "CommonDefines.h"), CLIENT: ("ServiceDefs.h",)}
_CIPHER_MACROS = {"NO_PACKET_ENCRYPTION": "no cipher", "IMPROVED_PACKET_ENCRYPTION": KEY_AGREEMENT}
_KEY_FILE = {SERVER: "desc.cpp", CLIENT: "Locale.cpp"}
_KEY = re.compile(r'(?:Key|KEY)[^"\n]{0,40}"([^"\n]{16})"|"([^"\n]{16})"\s*\}')
_NEXT_BYTE = {SERVER: ("desc.cpp", "GetSequence"), CLIENT: ("NetStream.cpp", "SendSequence")}
_TABLE = re.compile(r"Sequence\w{0,20}\s*\[\w*\]\s*=\s*\{([^{}]*)\}")
_SEED = re.compile(r"Sequence\w{0,20}\.seed\(\s*(\w+)\s*\)")


class SequenceSeries(NamedTuple):
    """A table or a seeded generator; neither, if the source has it in another way."""

    is_used: bool
    table: tuple[int | None, ...] = ()
    seeds: frozenset[int] = frozenset()

    def __str__(self) -> str:
        seeds = " and ".join(map(str, sorted(self.seeds)))
        return f"a generator with the seed {seeds}" if seeds else f"a table of {len(self.table):,} bytes"


def cipher_of(side: Side) -> tuple[str, str] | None:
    """Under the classic framing: its name, and the reason. None without the file that would switch it."""
    for word, cipher in _CIPHER_MACROS.items():
        if name := next((name for name in side.preprocessor.macros if word in name), None):
            macro = side.preprocessor.macros[name]
            place = side.folder.place(macro.source.file, macro.lineno) if macro.source else "--define"
            return cipher, f"the {side.role} defines {name}, {place}"
    file = next(filter(None, map(side.nearest, _FEATURE_FILES[side.role])), None)
    return (XTEA, f"the {side.role} does not, {side.folder.place(file)}") if file else None


def static_keys(side: Side) -> set[str]:
    """Those of XTEA, among which the locale picks."""
    code = side.program(_KEY_FILE[side.role]) or ""
    code += "".join(
        side.folder.code(file) for file in side.preprocessor.files_read if "locale_inc" in file.lower()
    )
    return {named or listed for named, listed in _KEY.findall(code)}


def series_of(side: Side) -> SequenceSeries | None:
    """None without the file that makes the next byte. Zeros are no series, as they pass for padding."""
    file, method = _NEXT_BYTE[side.role]
    if (code := side.program(file)) is None:
        return None
    found = re.search(rf"::{method}\s*\([^()]*\)[^{{;]*\{{(.*?)\n\}}", code, re.DOTALL)
    user = side.program("input.cpp") if side.role == SERVER else found and found[1]
    if not found or not re.search(r"GetSequence|\bSend\s*\(", user or found[0]):
        return SequenceSeries(False)
    if "[" not in found[1]:
        seeds = (side.value(name) if literal(name) is None else literal(name) for name in _SEED.findall(code))
        return SequenceSeries(True, seeds=frozenset(each for each in seeds if each is not None))
    table = _TABLE.search(code) or _TABLE.search(side.program("sequence.cpp") or "")
    values = tuple(map(literal, re.findall(r"\w+", table[1]))) if table else ()
    return SequenceSeries(not values or any(values), values)


def is_left_to_scripts(client: Side) -> bool:
    """Whether only a call of SetPacketSequenceMode turns the bytes on. Forks often just delete that call."""
    file = client.nearest(_NEXT_BYTE[CLIENT][0])
    text = client.folder.code(file) if file else ""
    return "m_bUseSequence" in text and "ENABLE_SEQUENCE_SYSTEM" not in text
