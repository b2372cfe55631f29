"""What a message tells before it is decoded is what its fields say afterwards."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from twdissect.games.teeworlds.codec.packing import pack_ints
from twdissect.games.teeworlds.parse.message_types import MessageTypes
from twdissect.model.records import Message
from twdissect.model.settings import Settings

NUMBERS = st.lists(st.integers(-3, 3) | st.integers(-(2**31), 2**31 - 1), min_size=40, max_size=40)
MISSING = 1 << 40


def flattened(fields):
    for label, value in fields.items():
        if isinstance(value, dict):
            yield from ((f"{label}.{inner}", each) for inner, each in value.items())
        yield label, value


@pytest.mark.parametrize("dialect", ["0.6.4", "0.7", "ddnet"])
@given(NUMBERS)
def test_numbers_and_data_are_those_of_the_fields(dialect, numbers):
    types, tried = MessageTypes(dialect, Settings()), set()
    bodies = [pack_ints(numbers[:count]) for count in range(1, 16)]
    bodies += [pack_ints([*numbers[:count], 2]) + b"ab" for count in (3, 5)]
    for key in types.layers["system"]:
        of_type = types.find("system", key, None)
        for body in bodies:
            if (undecoded := of_type.undecoded(body)) is None:
                continue
            tried.add(of_type.name)
            fields, used, broken = of_type.decode(body, 0)
            assert (used, broken) == (len(body), None)
            for label, value in [*flattened(fields), ("absent", None)]:
                message = Message("system", None, of_type.name, len(body), undecoded)
                assert message.has(label) == (label in fields)
                if label == "data":
                    assert message.data(label).hex() == value
                assert message.number(label, MISSING) == (value if isinstance(value, int) else MISSING)
                assert message.fields == fields
    assert {"input", "input_timing", "snap", "snap_single", "snap_empty"} <= tried
