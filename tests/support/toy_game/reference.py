"""What filters and `explain` cannot read from Tag's layers."""

from tests.support.toy_game.layers import TagMessage
from twdissect.engine.reference import Reference

REFERENCE = Reference(
    ("tag",), {TagMessage.wire_kind: "move"}, lambda entry: "either way", lambda entry: str(entry.id)
)
