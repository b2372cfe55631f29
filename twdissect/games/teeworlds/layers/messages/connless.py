"""Connectionless messages: server browsing, and a server's talk with the master server.

Source: src/mastersrv/mastersrv.h and src/engine/server/server.cpp of Teeworlds 0.6.5 and 0.7.5, and
src/engine/shared/masterserver.cpp of DDNet 20.1.
"""

from twdissect.fields.composites import Array, Nested
from twdissect.fields.layer import Layer
from twdissect.fields.numbers import U8, U16BE
from twdissect.fields.strings import Address, Text
from twdissect.fields.value_formats import Flags
from twdissect.games.teeworlds.layers.enums import SERVER_FLAGS
from twdissect.games.teeworlds.layers.fields import Decimal, PackedInt, packed_ints
from twdissect.games.teeworlds.layers.kinds import ConnlessMessage

_COUNTS = "num_players max_players num_clients max_clients"
_DECIMAL_STATE = [Text("game_type"), Decimal("flags"), *map(Decimal, _COUNTS.split())]
_DECIMAL_IDENTITY = [Decimal("token"), Text("version"), Text("name_"), Text("map")]


class Client06(Layer, name="client"):
    fields_desc = [Text("name_"), Text("clan"), Decimal("country"), Decimal("score"), Decimal("is_player")]


class ClientExtended(Layer, name="client"):
    fields_desc = [Client06, Text("reserved")]


class Client07(Layer, name="client"):
    fields_desc = [
        Text("name_"),
        Text("clan"),
        *packed_ints("country score"),
        PackedInt("flags", Flags("spectator bot")),
    ]


class ServerDescription07(Layer):
    fields_desc = [
        *map(Text, ["version", "name_", "hostname", "map", "game_type"]),
        PackedInt("flags", SERVER_FLAGS),
        *packed_ints(f"skill_level {_COUNTS}"),
    ]


class RequestInfo06(ConnlessMessage, v06=b"gie3", name="request_info", to="server"):
    """A browser asks a server to describe itself."""

    fields_desc = [U8("token")]


class RequestInfo(ConnlessMessage, v07=b"gie3", to="server"):
    """A browser asks a server to describe itself."""

    fields_desc = [PackedInt("token")]


class BrowserInfo06(ConnlessMessage, v06=b"inf3", name="info", to="client"):
    """A server describes itself and up to 16 of its players."""

    fields_desc = [*_DECIMAL_IDENTITY, *_DECIMAL_STATE, Array(Nested("clients", Client06))]
    gist = ("name", "map")


class BrowserInfo(ConnlessMessage, v07=b"inf3", name="info", to="client"):
    """A server describes itself and its players."""

    fields_desc = [PackedInt("token"), ServerDescription07, Array(Nested("clients", Client07))]
    gist = ("name", "map")


class RequestInfo64(ConnlessMessage, ddnet=b"fstd", name="request_info_64", to="server"):
    """An old DDNet browser asks for a description with up to 64 players."""

    fields_desc = RequestInfo06.fields_desc


class Info64(ConnlessMessage, ddnet=b"dtsf", name="info_64", to="client"):
    """One packet of the old 64-player description; `offset` counts the players sent before."""

    fields_desc = [
        *_DECIMAL_IDENTITY,
        *_DECIMAL_STATE,
        PackedInt("offset"),
        Array(Nested("clients", Client06)),
    ]
    gist = ("name", "map")


class InfoExtended(ConnlessMessage, ddnet=b"iext", to="client"):
    """A DDNet server describes itself, and as many players as fit."""

    fields_desc = [
        *_DECIMAL_IDENTITY,
        Decimal("map_crc"),
        Decimal("map_size"),
        *_DECIMAL_STATE,
        Text("reserved"),
        Array(Nested("clients", ClientExtended)),
    ]
    gist = ("name", "map")


class InfoExtendedMore(ConnlessMessage, ddnet=b"iex+", to="client"):
    """The players that did not fit in `info_extended`."""

    fields_desc = [
        Decimal("token"),
        Decimal("packet_no"),
        Text("reserved"),
        Array(Nested("clients", ClientExtended)),
    ]


class Challenge(ConnlessMessage, ddnet=b"chal", v07=b"chal", to="client"):
    """DDNet's master server checks that a registering server can be reached."""

    fields_desc = [Text("secret").secret(), Text("token")]


class RequestList(ConnlessMessage, id=b"req2", to="server"):
    """A browser asks the master server for its servers."""


class ServerAddress(Layer):
    fields_desc = [Address("address", 16), U16BE("port")]


class ServerList(ConnlessMessage, id=b"lis2", name="list", to="client"):
    """The master server lists servers."""

    fields_desc = [Array(Nested("servers", ServerAddress))]


class RequestCount(ConnlessMessage, id=b"cou2", to="server"):
    """Asks the master server how many servers it has."""


class Count(ConnlessMessage, id=b"siz2", to="client"):
    """The master server's number of servers."""

    fields_desc = [U16BE("count")]


class Heartbeat(ConnlessMessage, id=b"bea2", to="server"):
    """A server registers with the master server."""

    fields_desc = [U16BE("alt_port")]


class ForwardCheck(ConnlessMessage, id=b"fw??", to="client"):
    """The master server tests whether a server's port is open."""


class ForwardResponse(ConnlessMessage, id=b"fw!!", to="server"):
    """A server answers `forward_check`."""


class ForwardOk(ConnlessMessage, id=b"fwok", to="client"):
    """The master server has listed the server."""


class ForwardError(ConnlessMessage, id=b"fwer", to="client"):
    """The master server could not reach the server."""
