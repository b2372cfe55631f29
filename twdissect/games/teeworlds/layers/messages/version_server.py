"""What a starting client asks the version server: whether it is out of date, and which maps are standard.

Source: src/versionsrv/versionsrv.h and versionsrv.cpp of Teeworlds 0.6.5 and 0.7.5.
"""

from twdissect.fields.composites import Array, Nested
from twdissect.fields.layer import Layer
from twdissect.fields.strings import Bytes, Text
from twdissect.fields.value_formats import CHECKSUM
from twdissect.games.teeworlds.layers.fields import U32BE, PaddedText
from twdissect.games.teeworlds.layers.kinds import ConnlessMessage


class RequestVersion(ConnlessMessage, id=b"verg", to="server"):
    """A client asks for the newest release."""


class NewestVersion(ConnlessMessage, id=b"vers", name="version", to="client"):
    """The newest release of the game."""

    fields_desc = [Text("version"), Bytes("padding").optional().unset()]
    gist = ("version",)


class RequestMapList(ConnlessMessage, id=b"vmlg", to="server"):
    """A client asks for the standard maps."""


class StandardMap06(Layer, name="standard_map"):
    fields_desc = [PaddedText("name_", 8), U32BE("crc", CHECKSUM), U32BE("size")]


class StandardMap07(Layer, name="standard_map"):
    fields_desc = [StandardMap06, Bytes("sha256", 32)]


class MapList06(ConnlessMessage, v06=b"vmls", name="map_list", to="client"):
    """Standard maps. A client refuses another map under one of these names."""

    fields_desc = [Array(Nested("maps", StandardMap06))]


class MapList(ConnlessMessage, v07=b"vmls", to="client"):
    """Standard maps. A client refuses another map under one of these names."""

    fields_desc = [Array(Nested("maps", StandardMap07))]
