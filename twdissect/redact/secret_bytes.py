"""The layer that takes the place of misread messages."""

from twdissect.fields.layer import Layer
from twdissect.fields.strings import Bytes


class SecretBytes(Layer, name="unknown"):
    """Bytes that were misread as messages, and that may hold a secret."""

    fields_desc = [Bytes("data").secret()]
