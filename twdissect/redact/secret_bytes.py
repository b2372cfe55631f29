"""The layer that takes the place of misread messages, and of skipped bytes around a login."""

from twdissect.fields.layer import Layer
from twdissect.fields.strings import Bytes


class SecretBytes(Layer, name="unknown"):
    """Bytes that could not be read as they were meant, and that may hold a secret."""

    fields_desc = [Bytes("data").secret()]
