"""Which of Metin2's packets are chat, who says each line, and to whom.

A user's layer may have other fields, hence `match`.
"""

from collections.abc import Iterator

from twdissect.engine.world import COMMAND, WHISPER, ChatLine, server_of
from twdissect.model.records import Packet

_FROM_THE_SERVER = ("info", "notice", "big_notice", "command")  # their vid, if any, is the reader's
_AFTER_SPEAKER = " : "  # the server puts the speaker's name before a line
_LONGEST_NAME = 24


def chat_lines(packet: Packet) -> Iterator[ChatLine]:
    server = (server_of(packet)[0], None)  # a shout or a whisper reaches the server's other cores
    own_name = packet.player or ""
    for message in packet.messages:
        if message.ignored:  # a row has no way to say that its line is cut short
            continue
        match message.kind, message.name, message.fields:
            case "CG", "chat", {"type": channel, "message": str(text)}:
                yield ChatLine(COMMAND if text.startswith("/") else str(channel), text, server, own_name)
            case "CG", "whisper", {"to": str(to), "message": str(text)}:
                yield ChatLine(WHISPER, text, server, own_name, to=to)
            case "GC", "chat", {"type": channel, "message": str(text)} if channel in _FROM_THE_SERVER:
                yield ChatLine(channel, text, server)
            case "GC", "chat", {"type": channel, "vid": int(vid), "message": str(text)}:
                name, text = _split_speaker(packet.names.get(vid, ""), text)
                yield ChatLine(str(channel), text, server, name, vid or None)
            case "GC", "whisper", {"sender": str(sender), "message": str(text)} if text:  # not a refusal
                yield ChatLine(WHISPER, text, server, sender, to=own_name)


def _split_speaker(known_name: str, text: str) -> tuple[str, str]:
    """Where the vid has a name, no other is believed: a player can type "Name : " too."""
    name, separator, rest = text.partition(_AFTER_SPEAKER)
    is_speaker = name == known_name if known_name else 0 < len(name) <= _LONGEST_NAME
    return (name, rest) if separator and is_speaker else (known_name, text)
