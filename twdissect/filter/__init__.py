"""Display filters, in Wireshark's syntax and over the JSON's names. docs/filters.md describes them.

`syntax` parses the text, `vocabulary` finds each name in the layers, `lookups` gets a name's values from
a packet, `comparisons` makes a predicate of each comparison, and `matching` joins those. No part of the text
is ever run as code.
"""

from twdissect.filter.errors import FilterError, starred
from twdissect.filter.lookups import Field
from twdissect.filter.matching import Filter, compile_filter, find_field
from twdissect.filter.syntax import quote

__all__ = ["Field", "Filter", "FilterError", "compile_filter", "find_field", "quote", "starred"]
