"""Keeps a password masked when damage or a wrong dialect leaves it, or the rest of it, outside its field."""

import re

from twdissect.fields.field import MASK, Reading
from twdissect.fields.foreign import fields_of
from twdissect.fields.layer import Layer
from twdissect.fields.secrets import is_secret_command
from twdissect.fields.strings import Bytes
from twdissect.games.teeworlds.secret_search import FoundSecret, SecretSearch
from twdissect.model.notes import note
from twdissect.model.records import Message, Packet, Part
from twdissect.model.tree import Branch, branches, expand, is_masked

_HOW_TO_SEE = "--show-secrets shows them"
_MASKED = "bytes that may hold a password are masked"
_VALUE = re.compile(r".*?(?:[Cc]onsole|config)\]?: Value: ")
_ECHO = re.compile(r"rcon='(.*)'")


class Spilled(Layer):
    """Bytes outside their message that may hold a secret."""

    fields_desc = [Bytes("rest").secret()]


class ConsoleReplies:
    """A setting's name alone asks for its value, and the console's answer does not repeat the name."""

    __slots__ = ("_is_secret_due",)

    def __init__(self) -> None:
        self._is_secret_due = False

    def follow(self, message: Message) -> None:
        """For `rcon_cmd` and `rcon_line`. The server also echoes the commands of other admins."""
        command, line = message.fields.get("cmd"), message.fields.get("line")
        if isinstance(line, str) and (value := _VALUE.match(line)):
            if self._is_secret_due and value.end() < len(line):
                message.fields = {"line": value[0] + MASK}
                message.parts = (
                    message.parts[0],
                    Part(Spilled, b"".join(part.data for part in message.parts[1:])),
                )
        elif isinstance(line, str) and (echo := _ECHO.search(line)):
            command = echo[1]
        if isinstance(command, str):
            self._is_secret_due = any(map(is_secret_command, command.split(";")))


def mask_stray_secrets(packet: Packet, search: SecretSearch) -> None:
    """For a packet that has notes, or bytes that no field explains."""
    _mask_spilled_secret(packet)
    read = packet.plain or packet.wire
    found = search.find(read)
    if not found and search.is_under_other_compression(packet.wire, read):
        found = [FoundSecret(0, len(read))]
        for each in packet.notes:  # one may quote the bytes after the end mark
            each.text, each.finding = (
                re.sub(r" \([0-9a-f ]+\)", "", text) for text in (each.text, each.finding)
            )
    has_masked = found and sum([_mask_branch(packet, branch, found) for branch in branches(packet)[1:]])
    if has_masked and packet.notes:
        packet.notes[0].text += f". {_MASKED.capitalize()}; {_HOW_TO_SEE}"
    elif has_masked and any(message.ignored for message in packet.messages):
        packet.notes.append(
            note("malformed", f"this seems to be another message, and {_MASKED}", _HOW_TO_SEE)
        )


def _mask_branch(packet: Packet, branch: Branch, found: list[FoundSecret]) -> bool:
    """Masks as little as hides the secrets, and says whether that was anything."""
    message = branch.message
    is_whole = message and not message.ignored and message.name != "unknown" and "extra" not in message.fields
    found = [each for each in found if each.is_likely or not is_whole]
    expand(branch, {})
    exposed = [
        node
        for node in branch.children
        if any(each.start < node.end and node.start < each.end for each in found)
        and not is_masked(node, Reading())
    ]
    if not exposed:
        return False
    if message:
        _mask_message(message, branch.data, exposed[0].start - branch.start)
    elif packet.extra and branch.data == packet.extra:
        packet.tail, packet.extra = (Part(Spilled, packet.extra), *packet.tail), b""
    else:
        packet.tail = (*packet.tail[:-1], Part(Spilled, branch.data))
        packet.header = {**packet.header, "token": MASK}
    return True


def _mask_message(message: Message, data: bytes, first_exposed: int) -> None:
    opening, body = message.parts[0], message.parts[-1]
    extra = len(message.fields.get("extra", "")) // 2
    if len(message.parts) == 2 and first_exposed >= len(data) - extra:
        message.fields["extra"] = MASK
        message.parts = (opening, Part(body.layer, body.data[:-extra]), Part(Spilled, body.data[-extra:]))
        return
    message.fields, message.ignored = {"data": MASK}, True
    if first_exposed >= len(opening.data):
        message.parts = (opening, Part(Spilled, data[len(opening.data) :]))
    else:
        message.parts = (Part(Spilled, data),)


def _mask_spilled_secret(packet: Packet) -> None:
    """If the chunks do not add up, all that follows an unfinished secret counts as part of it."""
    if not any(each.code == "malformed" and each.field in ("num_chunks", "size") for each in packet.notes):
        return
    for index, message in enumerate(packet.messages, 1):
        label, later = _unfinished_secret(message), packet.messages[index:]
        rest = b"".join(part.data for each in later for part in each.parts) + packet.extra if label else b""
        if label and rest:
            message.parts += (Part(Spilled, rest),)
            packet.messages, packet.extra = packet.messages[:index], b""
            packet.notes = [each for each in packet.notes if not any(each.message is gone for gone in later)]
            finding = f"the {len(rest)} bytes after this chunk may be its {label}"
            packet.notes.append(note("malformed", finding, _HOW_TO_SEE, message, "size"))
            return


def _unfinished_secret(message: Message) -> str | None:
    secrets = (field.label for field in fields_of(message.layer or Layer) if field.holds_secret())
    return next((label for label in secrets if message.ignored or label not in message.fields), None)
