"""Writes and removes the plugin: `twdissect.lua`, with this installation's command and fields filled in."""

import errno
import hashlib
import os
import shlex
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from twdissect.common.new_files import PRIVATE, PUBLIC, write_whole
from twdissect.engine.game import GAMES, note_codes
from twdissect.fields.registry import Registry
from twdissect.wireshark.fields import GameFields

FILE_NAME = "twdissect.lua"
_TEMPLATE = files(__package__).joinpath(FILE_NAME).read_text("utf-8")
_FIRST_LINE = b"-- Written by `twdissect wireshark install`."  # by which a file is known to be ours


class Plugin:
    def __init__(self, registry: Registry) -> None:
        self.fields = {game.name: GameFields(game, registry) for game in GAMES}
        lines = [
            f"note({_lua(code)}, {_lua(kind.severity)}, {_lua(kind.meaning)})"
            for code, kind in note_codes().items()
        ]
        for game in GAMES:
            lines.append(f"game({_lua(game.name)}, {_lua(game.title)}, {_lua(game.transport.lower())}, {{")
            for name, (kind, numbers) in self.fields[game.name].types.items():
                names = "".join(f"[{number}]={_lua(word)}," for word, number in numbers.items())
                lines.append(f'{{"{name}","{kind}"{f",{{{names}}}" if names else ""}}},')
            lines.append("})")
        self._code = "\n".join([_TEMPLATE, *lines])
        # Wireshark fixes the fields when it starts, while an upgrade or a file of --load may change ours.
        self.fingerprint = hashlib.sha256(self._code.encode()).hexdigest()[:16]

    def install(self, path: Path, command: Sequence[str], is_private: bool) -> None:
        replaces = _is_installed(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        head = f"\nlocal COMMAND = {_lua(shlex.join([*command, self.fingerprint]))}\n"
        write_whole(
            path,
            [_FIRST_LINE, f"{head}{self._code}\n".encode()],
            PRIVATE if is_private else PUBLIC,
            replaces=replaces,
        )


def uninstall(path: Path) -> bool:
    """False if there is no plugin."""
    if was_installed := _is_installed(path):
        path.unlink()
    return was_installed


def _is_installed(path: Path) -> bool:
    if not os.path.lexists(path):
        return False
    if path.is_symlink() or not path.is_file() or not path.read_bytes().startswith(_FIRST_LINE):
        raise FileExistsError(errno.EEXIST, "twdissect did not write this file, and leaves it alone", path)
    return True


def _lua(text: str) -> str:
    """A string literal."""
    plain = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:03}" for byte in os.fsencode(text)
    )
    return f'"{"".join(plain)}"'
