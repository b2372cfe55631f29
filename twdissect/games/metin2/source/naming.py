"""Turns names from C++ into ours. Whatever goes in, only letters, digits and underscores come out."""

import keyword
import re
from collections.abc import Container

from twdissect.games.metin2.layers.kinds import GamePacket

LONGEST_NAME = 60

_HUNGARIAN = re.compile(
    r"\A(?:m_|c_)?(?:[ap]?(?:b|by|c|w|dw|qw|s|sz|str|i|n|l|ll|u|ui|ul|ull|us|f|k|t|a)(?=[A-Z]))?"
)
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ADDED_FOR_EVERY_PACKET = ("opcode", "length", "extra")

_SECRET = re.compile(
    r"passw|passcode|passpod|passphrase|pwd|parola|sifre|haslo|secret|matrix_?code|(private|security|delete|pin)_?code|social_?id"
    r"|(login|client|auth|random|session)_?(key|token)|(\A|_)(pin|otp|pw)\d*(_|\Z)"
)
_SECRET_AS_TEXT = re.compile(r"(?<!battle_)(?<![a-z])(pass|token|key)\d*\Z")
_PUBLIC_IN_ANY_PACKET = ("login", "name", "account", "sub")


def snake_case(name: str) -> str:
    words = re.findall("[a-z0-9]+", _WORD_BREAK.sub("_", name.replace("P2P", "P2p")).lower())
    joined = "_".join(words)[:LONGEST_NAME].rstrip("_") or "unnamed"
    return joined if joined[0].isalpha() else f"n{joined}"


def label_of(member: str) -> str:
    """`dwTargetVID` is `target_vid`."""
    label = snake_case(_HUNGARIAN.sub("", member))
    return "sub" if label in ("subheader", "sub_header") else label


def layer_name(struct: str) -> str:
    """`TPlayerSkill` is `player_skill`."""
    return snake_case(re.sub(r"\A[TSC](?=[A-Z][a-z])", "", struct))


def class_name(name: str) -> str:
    return "".join(word.title() for word in snake_case(name).split("_"))


def unique(name: str, taken: Container[str]) -> str:
    number, found = 1, name
    while found in taken:
        number += 1
        found = f"{name}_{number}"
    return found


def own_label(label: str, taken: set[str]) -> str:
    """One that no other field of the layer has. It is added to `taken`."""
    label = unique(f"own_{label}" if label in _ADDED_FOR_EVERY_PACKET else label, taken)
    taken.add(label)
    return label


def attribute_name(label: str) -> str:
    """As Scapy needs it: `name` and `from` get an underscore."""
    return f"{label}_" if keyword.iskeyword(label) or hasattr(GamePacket, label) else label


def is_secret(label: str, is_text: bool, packet: str = "") -> bool:
    """By its own name; any text too, in a packet whose name speaks of a password."""
    if _SECRET.search(label):
        return True
    is_in_secret_packet = bool(_SECRET.search(packet)) and label not in _PUBLIC_IN_ANY_PACKET
    return is_text and (bool(_SECRET_AS_TEXT.search(label)) or is_in_secret_packet)
