"""The connectionless messages of 0.5 and before, which scanners and 0.6's master server still send.

Source: src/mastersrv/mastersrv.h of Teeworlds 0.6.5, and that and src/engine/server/server.cpp at
the tag 0.5-endofline.
"""

from twdissect.fields.composites import Array, Nested
from twdissect.fields.layer import Layer
from twdissect.fields.numbers import U16
from twdissect.fields.strings import Address, Text
from twdissect.games.teeworlds.layers.fields import Decimal
from twdissect.games.teeworlds.layers.kinds import ConnlessMessage
from twdissect.games.teeworlds.layers.messages.connless import Count, Heartbeat, RequestInfo06


class RequestInfo04(ConnlessMessage, v06=b"gief", name="request_info_04", to="server"):
    """A browser from before 0.5 asks a server to describe itself."""


class RequestInfo05(RequestInfo06, v06=b"gie2", name="request_info_05"):
    """A 0.5 browser asks a server to describe itself."""


class Client05(Layer, name="client"):
    fields_desc = [Text("name_"), Decimal("score")]


class Info04(ConnlessMessage, v06=b"info", name="info_04", to="client"):
    """The answer to `request_info_04`."""

    fields_desc = [
        *map(Text, ["version", "name_", "map", "game_type"]),
        *map(Decimal, ["flags", "progression", "num_players", "max_players"]),
        Array(Nested("clients", Client05)),
    ]
    gist = ("name", "map")


class Info05(Info04, v06=b"inf2", name="info_05"):
    """The answer to `request_info_05`."""

    fields_desc = [Decimal("token"), Info04]


class Heartbeat05(Heartbeat, v06=b"beat", name="heartbeat_05"):
    """A 0.5 server registers with the master server."""


class RequestList05(ConnlessMessage, v06=b"reqt", name="request_list_05", to="server"):
    """A 0.5 browser asks the master server for its servers."""


class ServerAddress05(Layer, name="server_address"):
    fields_desc = [Address("address"), U16("port")]


class ServerList05(ConnlessMessage, v06=b"list", name="list_05", to="client"):
    """The master server lists 0.5 servers."""

    fields_desc = [Array(Nested("servers", ServerAddress05))]


class RequestCount05(ConnlessMessage, v06=b"coun", name="request_count_05", to="server"):
    """Asks the master server how many 0.5 servers it has."""


class Count05(Count, v06=b"size", name="count_05"):
    """The master server's number of 0.5 servers."""
