"""The rules by which a receiver drops a well-formed message: its direction, its vital flag and its values.

Source: `CServer::ProcessClientPacket` (server.cpp), `CClient::ProcessServerPacket` (client.cpp) and
`CGameContext::OnMessage` (gamecontext.cpp) of Teeworlds 0.6.5 and 0.7.5 and of DDNet 16.4. Where the games
differ, the capture must show which one is receiving; if it does not, the more lenient rule holds.
"""

from twdissect.engine.conversation import SENDER
from twdissect.games.teeworlds.layers.chunks import KINDS_BY_SYSTEM_BIT
from twdissect.games.teeworlds.layers.kinds import DDNET, V064, V07, layers_by_id
from twdissect.games.teeworlds.parse.damage import is_garbled
from twdissect.games.teeworlds.parse.detection import direction_of
from twdissect.games.teeworlds.parse.parser import Parser
from twdissect.games.teeworlds.parse.ranges import MAX_INT, ranges
from twdissect.model.notes import note
from twdissect.model.records import Message, Packet

MAX_SNAPSHOT_PART = 900  # MAX_SNAPSHOT_PACKSIZE in protocol.h
INPUT_SIZE, MAX_INPUT_SIZE = 40, 4 * 128 + 3  # in bytes
EARLIEST_INPUT = 10_000  # milliseconds; a stock client aims for tens of them
TIMELY_INPUT = frozenset(range(-200, 200))  # these need no check
# A console's login brings hundreds of these. If they are vital, no rule applies to them.
UNCHECKED_LISTINGS = frozenset({"rcon_cmd_add", "maplist_entry_add"})
DDNET_WITH_128_PLAYERS = 19000
DDNET_GREETING = "crashmeplx"  # a console command by which a DDNet client tells old servers what it is

# Every game message must be vital, and of the system messages these.
_VITAL_ONLY = frozenset(
    """info ready enter_game request_map_data rcon_cmd rcon_auth client_version map_change map_data
    map_details capabilities server_info con_ready rcon_line rcon_cmd_add rcon_cmd_rem rcon_cmd_remove
    rcon_auth_status rcon_auth_on rcon_auth_off maplist_entry_add maplist_entry_rem""".split()  # noqa: SIM905
)
_CHECKED_FOR_UTF8 = frozenset(
    {"cl_say", "cl_call_vote", "cl_start_info", "cl_change_info", "rcon_cmd", "info"}
)
_VOTE_TYPES = ("option", "kick", "spectate")


class ReceiverRules:
    __slots__ = ("ddnet_version", "has_ddnet_client", "has_ddnet_server", "is_logged_in", "login_order")

    def __init__(self) -> None:
        self.has_ddnet_client = self.has_ddnet_server = False
        self.ddnet_version = DDNET_WITH_128_PLAYERS  # the client's
        self.is_logged_in = False  # to the remote console
        self.login_order: int | None = None  # of an `rcon_auth` that the server has not acknowledged

    def accepts(self, packet: Packet, message: Message, is_complete: bool) -> bool:
        """If not, the message gets a note. `is_complete`: no vital chunk is missing since the handshake."""
        self._learn(message)
        fault = (
            self._not_vital(packet, message)
            or self._out_of_range(packet, message, is_complete)
            or self._bad_content(packet, message, is_complete)
        )
        if fault:
            finding, rule, field = fault
            packet.notes.append(note("ignored-by-peer", finding, rule, message, field))
        return not fault

    def _learn(self, message: Message) -> None:
        name, fields = message.name, message.fields
        if name == "rcon_auth":
            self.login_order = message.order
        elif name in ("rcon_auth_on", "rcon_auth_off", "rcon_auth_status"):
            self.is_logged_in = name != "rcon_auth_off" and fields.get("auth_level") != 0
        elif name == "capabilities":
            self.has_ddnet_server = True
        elif name in ("client_version", "cl_is_ddnet_legacy") or fields.get("cmd") == DDNET_GREETING:
            self.has_ddnet_client = True
            self.ddnet_version = fields.get("ddnet_version", self.ddnet_version)

    def _not_vital(self, packet: Packet, message: Message) -> tuple[str, str, str] | None:
        name = message.name
        if message.vital is not False or not (message.kind == "game" or name in _VITAL_ONLY):
            return None
        # Newer DDNet clients take these, and a DDNet client's greeting is not meant to be run.
        may_be_ddnet = self.has_ddnet_client or packet.dialect == DDNET
        if name == "sv_pre_input" or (name == "map_data" and may_be_ddnet):
            return None
        if message.fields.get("cmd") == DDNET_GREETING:
            return None
        which = "a game message" if message.kind == "game" else name
        return (
            f"{name} is not vital",
            f"the {_receiver(packet)} drops {which} without the vital flag",
            "vital",
        )

    def _out_of_range(
        self, packet: Packet, message: Message, is_complete: bool
    ) -> tuple[str, str, str] | None:
        if message.kind != "game":
            return None
        dialect = packet.dialect
        is_ddnet = self.has_ddnet_client if packet.direction == "to_client" else self.has_ddnet_server
        is_ddnet = is_ddnet or dialect == DDNET or (dialect == V064 and not is_complete)
        max_clients = 64 if dialect == V07 else 16
        if is_ddnet:
            is_old = packet.direction == "to_client" and self.ddnet_version < DDNET_WITH_128_PLAYERS
            max_clients = 64 if is_old else 128
        for field, (low, high) in ranges(dialect, max_clients, is_ddnet).get(message.name, {}).items():
            value = message.fields.get(field)
            for each in value if isinstance(value, list) else (value,):
                if isinstance(each, int) and not low <= each <= high:  # a value with a name is in range
                    allowed = f"below {low}" if high == MAX_INT else f"outside {low} to {high}"
                    rule = f"the {_receiver(packet)} drops a message with a value out of range"
                    return f"{field} of {message.name} is {each}, {allowed}", rule, field
        return None

    def _bad_content(
        self, packet: Packet, message: Message, is_complete: bool
    ) -> tuple[str, str, str] | None:
        name, fields = message.name, message.fields
        is_ddnet_server = self.has_ddnet_server or packet.dialect == DDNET
        if is_ddnet_server and name in _CHECKED_FOR_UTF8:
            for field in (key.removesuffix("_hex") for key in fields if key.endswith("_hex")):
                return f"{field} of {name} is not valid UTF-8", "a DDNet server drops the message", field
        if name in ("snap", "snap_single") and (size := data_size(message)) > MAX_SNAPSHOT_PART:
            rule = f"the client drops a part of more than {MAX_SNAPSHOT_PART}, so split it into snap messages"
            return f"{name} has {size} bytes of data", rule, "data"
        if (
            name == "input"
            and not INPUT_SIZE <= (size := fields.get("input_size", INPUT_SIZE)) <= MAX_INPUT_SIZE
        ):
            effect = (
                "drops the input" if size > INPUT_SIZE else f"reads only {max(0, size // 4)} of its numbers"
            )
            return (
                f"input_size is {size}, not {INPUT_SIZE}",
                f"it counts bytes, and the server {effect}",
                "input_size",
            )
        if (
            name == "input_timing"
            and type(early := fields.get("time_left")) is int
            and early > EARLIEST_INPUT
        ):
            rule = "the server sets it aside until then, so intended_tick must be just ahead of the snapshots"
            return f"the client's input is for a tick that is {early // 1000} s away", rule, "time_left"
        if name == "cl_say" and packet.src and not str(fields.get("message", "?")).strip():
            return "cl_say has no text", "the server drops an empty line", "message"
        if name == "cl_say" and fields.get("mode") == "none" and is_complete and not is_ddnet_server:
            return "the mode of cl_say is none", "the server relays the line to nobody", "mode"
        if name == "cl_vote" and fields.get("vote") == 0:
            return "the vote is 0", "the server counts only 1 for yes and -1 for no", "vote"
        if name == "cl_call_vote" and str(fields.get("type", "option")).lower() not in _VOTE_TYPES:
            return f"the vote's type is none of {', '.join(_VOTE_TYPES)}", "the server starts no vote", "type"
        may_be_logged_in = self.is_logged_in or self.login_order is not None or not is_complete
        if name == "rcon_cmd" and not may_be_logged_in and fields.get("cmd") != DDNET_GREETING:
            return "rcon_cmd comes without a login", "the server drops it until rcon_auth has succeeded", "id"
        return None


def data_size(message: Message) -> int:
    return len(message.fields.get("data", "")) // 2


def is_misdirected(packet: Packet, message: Message, parser: Parser) -> bool:
    """Whether the message only ever goes the other way. If so, it gets a note."""
    if direction_of(message, packet) in (None, packet.direction) or message.name == "token":
        return False
    if is_garbled(packet):
        return True
    finding = f"the {SENDER[packet.direction]} sends {message.name}, which only a {_receiver(packet)} does"
    if message.kind in KINDS_BY_SYSTEM_BIT and isinstance(message.id, int):
        other_kind = "game" if message.kind == "system" else "system"
        meant = parser.types.layers[other_kind].get(message.id)
        if getattr(meant, "wire_direction", None) == packet.direction and meant:
            bit = "set" if other_kind == "system" else "cleared"
            finding += f": with the system bit {bit}, id {message.id} would be {meant.wire_name}"
        elif former := _id_in_other_version(packet, message, parser):
            finding += f": {former}"
    # It comes first, for it explains any damage too.
    packet.notes.insert(
        0, note("ignored-by-peer", finding, f"the {_receiver(packet)} drops it", message, "id")
    )
    return True


def _id_in_other_version(packet: Packet, message: Message, parser: Parser) -> str:
    other = V064 if packet.dialect == V07 else V07
    meant = layers_by_id(parser.types.registry, other, message.kind).get(message.id or 0)
    if meant is None or getattr(meant, "wire_direction", None) != packet.direction:
        return ""
    own_ids = [
        key for key, layer in parser.types.layers[message.kind].items() if layer.wire_name == meant.wire_name
    ]
    return (
        f"id {message.id} is {meant.wire_name} in {other[:3]}, which is {own_ids[0]!r} here"
        if own_ids
        else ""
    )


def _receiver(packet: Packet) -> str:
    return "server" if packet.direction == "to_server" else "client"
