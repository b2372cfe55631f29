"""Which of Teeworlds' messages are chat, positions and maps.

A damaged message lacks its last fields, and a user's layer may have others, hence `get` and `match`.
"""

import re
from collections.abc import Iterator, Mapping

from twdissect.engine.extractor import (
    COMMAND,
    WHISPER,
    ChatLine,
    Extractor,
    MapOffer,
    MapPiece,
    Position,
    Unreadable,
    server_of,
)
from twdissect.games.teeworlds.layers.kinds import DDNET, V07
from twdissect.games.teeworlds.session.lag import TeeworldsLagMeter
from twdissect.games.teeworlds.session.own_player import OwnIdFinder
from twdissect.games.teeworlds.snapshots.snapshot import RebuiltSnapshot
from twdissect.model.records import Message, Packet
from twdissect.model.snapshot import Snapshot

_WHISPER_SENT, _WHISPER_RECEIVED = 2, 3  # DDNet's further values of `team`
_WHISPER_COMMAND = re.compile(r"/(?:(?P<named>w|whisper)|c|converse) +(?P<rest>.+)", re.IGNORECASE)
_ADDRESSEE = re.compile(r'(?:"(?P<quoted>(?:\\.|[^"\\])*)"|(?P<word>\S+)) (?P<text>.+)')


class TeeworldsExtractor(Extractor):
    def __init__(self) -> None:
        self.own_id: int | None = None  # 0.7 says it in a message, and 0.6 in its snapshots
        self.tick: int | None = None  # of the last positions; a snapshot would be too much to keep
        self.details: Mapping[str, object] = {}

    def lag_meter(self) -> TeeworldsLagMeter:
        return TeeworldsLagMeter()

    def player_finder(self) -> OwnIdFinder:
        return OwnIdFinder()

    def chat(self, packet: Packet) -> Iterator[ChatLine]:
        for message in packet.messages:
            if message.ignored:
                continue
            if message.snapshot and packet.dialect != V07:
                self._find_own_id(message.snapshot)
            match message.name, message.fields:
                case "sv_client_info", {"local": True, "client_id": int(own_id)}:
                    self.own_id = own_id
                case "map_change", _ if packet.dialect != V07:
                    self.own_id = None
                case "sv_chat", {"client_id": int(speaker), "message": str(text)}:
                    yield self._received(packet, message, speaker, text)
                case "cl_say", {"message": str(text)}:
                    yield self._sent(packet, message, text)
                case "cl_command", {"name": str(name), "arguments": str(arguments)}:
                    yield self._sent(packet, message, f"/{name} {arguments}".rstrip())

    def positions(self, packet: Packet) -> Iterator[Position | Unreadable]:
        for message in packet.messages:
            snapshot = message.snapshot
            if not isinstance(snapshot, RebuiltSnapshot) or snapshot.tick == self.tick:
                continue
            if snapshot.state.has_wrong_crc:
                yield Unreadable("snapshots that fail their CRC")
                continue
            self.tick = snapshot.tick
            if not snapshot.is_whole:
                yield Unreadable("some characters in snapshots whose base is not in the capture")
            for item in snapshot.named("character"):
                if item.fields and "x" in item.fields and "y" in item.fields:
                    name = packet.names.get(item.id, "")
                    yield Position(snapshot.tick, item.id, name, item.fields["x"], item.fields["y"])

    def maps(self, packet: Packet) -> Iterator[MapOffer | MapPiece]:
        for message in packet.messages:
            if message.ignored:
                continue
            match message.name, message.fields:
                case "map_details", details:
                    self.details = details
                case "map_change", {"name": str(name), "crc": int(crc), "size": int(size)}:
                    is_detailed = (self.details.get("name"), self.details.get("crc")) == (name, crc)
                    sha256 = message.fields.get("sha256", self.details.get("sha256") if is_detailed else None)
                    self.details = {}
                    yield MapOffer(message.order, name, size, crc & 0xFFFFFFFF, sha256)
                case "map_data", {"data": str(data)}:
                    index, claimed = message.fields.get("chunk", message.order), message.fields.get("crc")
                    yield MapPiece(
                        message.order, index, bytes.fromhex(data), claimed and claimed & 0xFFFFFFFF
                    )

    def _sent(self, packet: Packet, message: Message, text: str) -> ChatLine:
        line = _line(packet, message, text)
        line.player_id, line.player = self._own_player(packet)
        if line.channel == WHISPER:
            line.to = _name(packet, message.fields.get("target"))
        elif packet.dialect == DDNET and (whisper := _typed_whisper(text, packet.names)):
            line.channel, (line.to, line.text) = WHISPER, whisper
        elif text.startswith("/"):
            line.channel = COMMAND
        return line

    def _received(self, packet: Packet, message: Message, speaker: int, text: str) -> ChatLine:
        line = _line(packet, message, text)
        if speaker < 0:
            line.channel = "server"
            return line
        line.player_id, line.player = speaker, _name(packet, speaker)
        team = message.fields.get("team")
        if line.channel == WHISPER:
            line.to = _name(packet, message.fields.get("target_id"))
        elif team == _WHISPER_RECEIVED:
            line.channel, line.to = WHISPER, self._own_player(packet)[1]
        elif team == _WHISPER_SENT:  # its id is the receiver's
            line.channel, line.to = WHISPER, line.player
            line.player_id, line.player = self._own_player(packet)
        return line

    def _find_own_id(self, snapshot: Snapshot) -> None:
        for item in snapshot.named("player_info") if self.own_id is None else ():
            if item.fields and item.fields.get("local"):
                self.own_id = item.id

    def _own_player(self, packet: Packet) -> tuple[int | None, str]:
        """The server's name for the player comes first: it may have changed the one asked for."""
        return self.own_id, _name(packet, self.own_id) or packet.player or ""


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
