"""What the search for secrets needs to know of Metin2."""

from twdissect.games.metin2 import notes, secret_patterns
from twdissect.games.metin2.layers.kinds import SkippedSecret
from twdissect.model.records import Message, Note
from twdissect.redact.finder import SecretFinder


class Metin2SecretFinder(SecretFinder):
    in_field = staticmethod(secret_patterns.in_field)
    secret_bytes = SkippedSecret

    def misread_note(self, message: Message) -> Note:
        return notes.unexpected_at_login(message.name, message)
