"""`frame contains` and `frame matches`, which search a packet's decoded bytes."""

from contextlib import suppress

from twdissect.engine.game import GAME_OF_DIALECT
from twdissect.fields.field import DisplayOptions, with_masks
from twdissect.filter.errors import FilterError
from twdissect.filter.lookups import WHOLE_PACKET, FieldValue, Search
from twdissect.filter.patterns import compile_pattern
from twdissect.filter.syntax import Word
from twdissect.filter.value_types import Test, hex_bytes
from twdissect.model.records import Packet, secret_spans
from twdissect.model.tree import decoded_bytes, decoded_parts


def search_frame(relation: str, word: Word, display: DisplayOptions) -> Search:
    in_utf8 = compile_pattern(word, for_bytes=True) if relation == "matches" else _contains(word, "utf-8")
    in_code_page = in_utf8 if relation == "matches" else _contains(word, display.encoding)

    def search(packet: Packet) -> list[FieldValue]:
        test = in_code_page if GAME_OF_DIALECT[packet.dialect].has_code_page else in_utf8
        data = decoded_bytes(packet) if display.show_secrets else _without_secrets(packet)
        return [WHOLE_PACKET] if test(data) else []

    return search


def _contains(word: Word, code_page: str) -> Test:
    data = word.data if word.is_quoted else hex_bytes(word.text)
    if data is None:
        raise FilterError("frame contains takes text in quotes, or bytes in hex", word.column)
    in_code_page = data
    if word.is_quoted and not word.has_byte_escape:
        with suppress(UnicodeError):
            in_code_page = word.text.encode(code_page)
    return lambda decoded: bool(data) and (data in decoded or in_code_page in decoded)


def _without_secrets(packet: Packet) -> bytes:
    """What is masked in the views is not found either."""
    return b"".join([with_masks(part.data, secret_spans(part)) for part in decoded_parts(packet)])
