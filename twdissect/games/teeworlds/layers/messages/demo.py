"""What a demo file holds beside the messages of the network.

The header and the map are no chunks, and have no type in the file. Their ids here are negative.

Source: src/engine/demo.h and src/engine/shared/demo.cpp of Teeworlds 0.6.5 and 0.7.5 and of DDNet 20.1.
"""

from twdissect.fields.composites import Array
from twdissect.fields.numbers import U8
from twdissect.fields.strings import Bytes
from twdissect.fields.value_formats import CHECKSUM
from twdissect.games.teeworlds.layers.fields import U32BE, PaddedText, Uuid, packed_ints
from twdissect.games.teeworlds.layers.kinds import DemoRecord

WITH_MARKERS = (4, 5, 6)  # versions


class DemoHeader(DemoRecord, id=-2):
    """Opens a demo file. The date is by the recorder's clock, in a time zone that the file does not name."""

    fields_desc = [
        PaddedText("magic", 7),
        U8("version", default=4),
        PaddedText("net_version", 64),
        PaddedText("map_name", 64),
        U32BE("map_size").annotated("0 if the map is left out"),
        U32BE("map_crc", CHECKSUM),
        PaddedText("recorder", 8),
        U32BE("seconds").annotated("0 if the recording was not stopped"),
        PaddedText("date", 20),
        U32BE("num_markers").when("version", *WITH_MARKERS),
        Array(U32BE("markers"), 64).when("version", *WITH_MARKERS),
        Uuid("extension").optional().unset(),
        Bytes("map_sha256", 32).optional().unset(),
    ]
    gist = ("recorder", "map_name", "date")


class DemoMapData(DemoRecord, id=-1):
    """A piece of the map file, which follows a demo's header."""

    fields_desc = [Bytes("data")]


class DemoSnapshot(DemoRecord, id=1):
    """A tick of a demo with all of its items, to which a player can seek."""

    fields_desc = [*packed_ints("data_size num_items"), Bytes("data")]


class DemoDelta(DemoRecord, id=3):
    """A tick of a demo, as a delta from the tick before."""

    fields_desc = [Bytes("data")]


class DemoTick(DemoRecord, id=4):
    """A tick of a demo in which nothing has changed."""

    fields_desc = [Bytes("tick_chunk")]
