"""Which of Teeworlds' messages are chat, who says each line, and to whom.

A damaged message lacks its last fields, and a user's layer may have others, hence `get` and `match`.
"""

import re
from collections.abc import Iterator, Mapping

from twdissect.engine.world import COMMAND, WHISPER, ChatLine, server_of
from twdissect.games.teeworlds.layers.kinds import DDNET
from twdissect.model.records import Message, Packet

_WHISPER_SENT, _WHISPER_RECEIVED = 2, 3  # DDNet's further values of `team`
_WHISPER_COMMAND = re.compile(r"/(?:(?P<named>w|whisper)|c|converse) +(?P<rest>.+)", re.IGNORECASE)
_ADDRESSEE = re.compile(r'(?:"(?P<quoted>(?:\\.|[^"\\])*)"|(?P<word>\S+)) (?P<text>.+)')


def chat_lines(packet: Packet, own_id: int | None) -> Iterator[ChatLine]:
    for message in packet.messages:
        if message.ignored:
            continue
        match message.name, message.fields:
            case "sv_chat", {"client_id": int(speaker), "message": str(text)}:
                yield _received(packet, message, own_id, speaker, text)
            case "cl_say", {"message": str(text)}:
                yield _sent(packet, message, own_id, text)
            case "cl_command", {"name": str(name), "arguments": str(arguments)}:
                yield _sent(packet, message, own_id, f"/{name} {arguments}".rstrip())


def _sent(packet: Packet, message: Message, own_id: int | None, text: str) -> ChatLine:
    line = _line(packet, message, text)
    line.player_id, line.player = _own_player(packet, own_id)
    if line.channel == WHISPER:
        line.to = _name(packet, message.fields.get("target"))
    elif packet.dialect == DDNET and (whisper := _typed_whisper(text, packet.names)):
        line.channel, (line.to, line.text) = WHISPER, whisper
    elif text.startswith("/"):
        line.channel = COMMAND
    return line


def _received(packet: Packet, message: Message, own_id: int | None, speaker: int, text: str) -> ChatLine:
    line = _line(packet, message, text)
    if speaker < 0:
        line.channel = "server"
        return line
    line.player_id, line.player = speaker, _name(packet, speaker)
    team = message.fields.get("team")
    if line.channel == WHISPER:
        line.to = _name(packet, message.fields.get("target_id"))
    elif team == _WHISPER_RECEIVED:
        line.channel, line.to = WHISPER, _own_player(packet, own_id)[1]
    elif team == _WHISPER_SENT:  # its id is the receiver's
        line.channel, line.to = WHISPER, line.player
        line.player_id, line.player = _own_player(packet, own_id)
    return line


def _own_player(packet: Packet, own_id: int | None) -> tuple[int | None, str]:
    """The server's name for the player comes first: it may have changed the one asked for."""
    return own_id, _name(packet, own_id) or packet.player or ""


def _line(packet: Packet, message: Message, text: str) -> ChatLine:
    channel = message.fields.get("mode", "team" if message.fields.get("team") else "all")
    return ChatLine(str(channel), text, server_of(packet), is_resent=bool(message.resend))


def _name(packet: Packet, client_id: int | None) -> str:
    return "" if client_id is None else packet.names.get(client_id, "")


def _typed_whisper(text: str, names: Mapping[int, str]) -> tuple[str, str] | None:
    """The receiver and the text of DDNet's `/w NAME TEXT`, or of `/c TEXT`, which goes on with the last."""
    command = _WHISPER_COMMAND.fullmatch(text)
    if command is None:
        return None
    rest = command["rest"]
    if not command["named"]:
        return "", rest
    for name in sorted(names.values(), key=len):  # a name may hold spaces
        if rest.startswith(f"{name} "):
            return name, rest[len(name) + 1 :]
    if addressed := _ADDRESSEE.fullmatch(rest):
        return addressed["word"] or re.sub(r"\\(.)", r"\1", addressed["quoted"]), addressed["text"]
    return None
