"""Says which bytes may hold a secret although no layer marks them as one.

A damaged opcode makes a login pass for another packet, and so does a wrong --as. So while a login or its
key is due, only the packets that belong there are shown. Under --as, whatever follows the start of a
login is masked too, in whichever packet it lies. The same goes for the code that deletes a character, and
for a command that takes a password.
"""

import re
import sys

from twdissect.games.metin2 import GAME, secret_patterns
from twdissect.games.metin2.stream import phases
from twdissect.games.metin2.stream.framer import Framer, PacketFormat
from twdissect.games.metin2.stream.plausibility import Plausibility, is_telling, plausibility

LOGIN_REACH, FORKS_SECRET_BYTES = 512, 81  # a login comes this early in its stream; a fork's may be longer
NAME_BYTES, SECRET_BYTES = 31, 33  # of a login: its name, then at most a password and a key

_PADDED_TEXT = re.compile(rb"[ -~]{2}\0\0")  # as a login's name and password are
_DELETE_CODE = re.compile(rb"\d{7}")
_SLOT_AND_CODE = re.compile(rb"[\0-\x07]\d{7}\0(?!\0{8})")  # a name of seven digits has more zeros
_COMMAND = re.compile(rb"/[a-z_]{2,40} [ -~]+")
# A login's opcode or the zero that ends a length, the account's name, and the first byte of the secret.
_PADDED_NAME = re.compile(rb"[\0\x01\x09o][!-~]{2,30}\0+[!-~]|m[!-~]{2,30}\0+[^\0]")
# A fork's, with a name of any length: a header, the name, and the first byte of a legible password.
_FORKS_LOGIN = re.compile(rb"(?:\A.{1,4}?|[om])[!-~]{2,64}\0+(?=[!-~]{3})", re.DOTALL)


class SecretGuard:
    def __init__(self, framer: Framer) -> None:
        self._framer = framer
        self.may_log_in = framer.kind in ("CG", "GD")
        self.until = 0  # no packet that starts at this stream offset or later needs `must_mask`
        self._login_due_until = 0
        self._spans: list[tuple[int, int]] = []  # of the secrets that `scan` has found
        self._tail = b""
        self._texts: list[tuple[int, int]] = []  # of the codes and commands that `scan_plain` has found
        self._is_login_damaged = False  # so what seems to be the next packet may be its password
        self.is_selecting = False

    def expect_login(self) -> None:
        self.until = self._login_due_until = sys.maxsize

    def end_login(self, offset: int) -> None:
        """The login lies before this stream offset."""
        self._login_due_until = min(self._login_due_until, offset)
        self.until = max([self._login_due_until, *(end for _, end in self._spans + self._texts)])

    def scan(self, data: bytes, end: int, unframed: int) -> None:
        """Looks for logins in the bytes that have come, which end at the stream offset `end`."""
        text = self._tail + data
        self._tail, self._spans = (
            text[-NAME_BYTES - 1 :],
            [span for span in self._spans if span[1] > unframed],
        )
        for match in _PADDED_NAME.finditer(text):
            start = match.end() - 1 - (NAME_BYTES + 1)
            if start >= 0 and _PADDED_NAME.fullmatch(text, start, match.end()):
                secret = end - len(text) + match.end() - 1
                self._spans.append((secret, secret + SECRET_BYTES))
                self.until = max(self.until, secret + SECRET_BYTES)
        start = end - len(data)
        for match in _FORKS_LOGIN.finditer(data[: max(0, LOGIN_REACH - start)]):
            secret = start + match.end()
            if not any(secret == span[0] for span in self._spans):
                self._spans.append((secret, secret + FORKS_SECRET_BYTES))
                self.until = max(self.until, secret + FORKS_SECRET_BYTES)

    def scan_plain(self, data: bytes, offset: int) -> None:
        """Looks for codes and commands in a client's unframed bytes, which start at this stream offset."""
        spans = [each.span() for each in _SLOT_AND_CODE.finditer(data)] if self.is_selecting else []
        for command in _COMMAND.finditer(data):
            if secret_patterns.in_chat(command[0].decode()):
                spans.append(command.span())
        if spans or self._texts:
            earlier = (span for span in self._texts if span[0] < offset < span[1])
            self._texts = [*earlier, *((offset + start, offset + end) for start, end in spans)]
            self.until = max([self.until, *(end for _, end in self._texts)])

    def is_near(self, offset: int) -> bool:
        """Whether what seems a length at this stream offset may be part of a secret."""
        return offset < self.until

    def must_mask(self, found: PacketFormat, data: bytes, offset: int, is_whole: bool = True) -> bool:
        """Whether a packet may be a login, or part of one, under another name."""
        if not self.is_near(offset):
            return False
        if offset < self._login_due_until:
            if self._framer.opcode_at(data, 0) not in self._framer.roles(phases.AROUND_LOGIN):
                self._is_login_damaged = self.may_log_in
                return True
            if self.may_log_in and _PADDED_NAME.fullmatch(b"o" + data[1 : NAME_BYTES + 2]):
                return not found.holds_secret
            if found.holds_secret or (is_whole and not self._is_login_damaged):
                return False
            return plausibility(found.layer, data, is_whole) is not Plausibility.RIGHT
        for start, end in self._texts:
            if start < offset + len(data) and offset < end:
                role = self._framer.roles(phases.TYPED).get(self._framer.opcode_at(data, 0))
                is_command = data.startswith(b"/", start - offset)
                if start <= offset or not (role and is_command == (role in phases.SAID)):
                    return True
        if found.holds_secret and (found.layer.uncounted or found.name in phases.LOGINS):
            return False  # its layer masks it
        return _overlap(self._spans, data, offset) and not (
            found.layer.wire_dialect == GAME and is_telling(found.layer, data)
        )

    def may_be_secret(self, data: bytes, offset: int) -> bool:
        """For bytes that make no packet."""
        if offset < self._login_due_until:
            self._is_login_damaged = self.may_log_in
            return True
        if _overlap(self._spans + self._texts, data, offset):
            return True
        if self._framer.kind == "CG" and _DELETE_CODE.search(data):
            return True
        if secret_patterns.in_any_text(data.decode("latin-1")):  # a command such as /safebox_password
            return True
        return self.may_log_in and bool(_PADDED_TEXT.search(data))


def _overlap(spans: list[tuple[int, int]], data: bytes, offset: int) -> bool:
    return any(start < offset + len(data) and offset < end for start, end in spans)
