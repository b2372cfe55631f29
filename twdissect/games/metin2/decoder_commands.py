"""What a `Session` asks of a direction's decoder. The connection hands each to the decoder that it names."""

from msgspec import Struct

from twdissect.games.metin2.crypto.keys import KeyCandidates
from twdissect.model.records import Direction


class DecoderCommand(Struct):
    direction: Direction


class EnterPhase(DecoderCommand):
    phase: str


class ChangeKey(DecoderCommand):
    """The bytes after the latest packet have one of these keys."""

    candidates: KeyCandidates
    is_midstream: bool | None = None  # whether they may begin inside a packet; None leaves that as it is


class Resynchronise(DecoderCommand):
    """The next bytes may begin inside a packet, unless they have one of these openings."""

    openings: tuple[bytes, ...]
    has_lost_key_start: bool = False  # XTEA may have started in the gap, so its blocks count from here


class ExpectLogin(DecoderCommand):
    """A login is due, or the key that answers it."""


class BeginLogin(DecoderCommand):
    """The client has sent its login."""

    unanswered: str  # its name, if the client now waits for the answer


class EndLogin(DecoderCommand):
    """No password can follow any more."""
