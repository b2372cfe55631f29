"""Tag's wire format."""

from twdissect.fields import registry
from twdissect.fields.layer import Layer
from twdissect.fields.numbers import I16, U8
from twdissect.fields.strings import Bytes, Text

MAGIC = b"TAG"


class TagHeader(Layer):
    is_header = True
    fields_desc = [Bytes("magic", len(MAGIC), MAGIC)]


class TagMessage(Layer):
    wire_kind = "move"

    @classmethod
    def prepare(cls, body, /, id):
        body["fields_desc"] = [U8("opcode", default=id).framing(), *body["fields_desc"]]

    @classmethod
    def register(cls, id):
        registry.current().add("tag", cls.wire_kind, id, cls)


class Taunt(TagMessage, id=1):
    """A player calls out to the others."""

    gist = ("words",)
    fields_desc = [Text("runner"), Text("words")]


class Dash(TagMessage, id=2):
    """A player runs to a place."""

    fields_desc = [Text("runner"), I16("east"), I16("north")]
