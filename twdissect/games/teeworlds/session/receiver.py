"""The rules by which a receiver drops a well-formed packet or message: its flags, direction and values.

A rule adds a note if the message breaks it. `accepts` and its like give each message to its rules.

Source: `CServer::ProcessClientPacket` (server.cpp), `CClient::ProcessServerPacket` (client.cpp) and
`CGameContext::OnMessage` (gamecontext.cpp) of Teeworlds 0.6.5 and 0.7.5 and of DDNet 16.4 and 20.1. Where
the games differ, the capture must show which one is receiving; if it does not, the more lenient rule holds.
"""

from typing import Final

from twdissect.common.compiled import Serializable
from twdissect.engine.conversation import SENDER, Conversation
from twdissect.engine.findings import PEER
from twdissect.fields.field import EndsEarly
from twdissect.games.teeworlds.codec.packing import unpack_ints
from twdissect.games.teeworlds.layers.headers import ack_as_064_reads_it
from twdissect.games.teeworlds.layers.kinds import DDNET, V064, V07
from twdissect.games.teeworlds.notes import HARMLESS, IGNORED_BY_PEER, REMOVED_IN_07, UNUSED_BITS
from twdissect.games.teeworlds.parse.headers import header_of
from twdissect.games.teeworlds.session.answers import INPUT_SIZE, InputAnswers, ShortRequest
from twdissect.games.teeworlds.session.ranges import ranges
from twdissect.games.teeworlds.session.ticks import ABSENT
from twdissect.games.teeworlds.snapshots.limits import MAX_INT
from twdissect.games.teeworlds.snapshots.parts import MAX_PARTS
from twdissect.model.records import Message, Packet

MAX_SNAPSHOT_PART: Final = 900  # MAX_SNAPSHOT_PACKSIZE in protocol.h
MAX_PARTS_IN_TEEWORLDS: Final = 32  # its client has a bit for each
MAX_INPUT_SIZE: Final = 4 * 128 + 3
EARLIEST_INPUT: Final = 10_000  # milliseconds; a stock client aims for tens of them
TUNINGS_IN_07: Final = 32
DDNET_WITH_UTF8_CHECK: Final = 17030
DDNET_WITH_128_PLAYERS: Final = 19000
DDNET_GREETING: Final = "crashmeplx"  # a console command by which a DDNet client tells old servers what it is
_DDNET_DROPS: Final = "DDNet drops it, since version 19.4"
_VOTE_TYPES: Final = ("option", "kick", "spectate")

# Every game message must be vital, and of the system messages these.
_VITAL_ONLY: Final = frozenset(
    """info ready enter_game request_map_data rcon_cmd rcon_auth client_version map_change map_data
    map_details capabilities server_info con_ready rcon_line rcon_cmd_add rcon_cmd_rem rcon_cmd_remove
    rcon_auth_status rcon_auth_on rcon_auth_off maplist_entry_add maplist_entry_rem""".split()  # noqa: SIM905
)


class Peers(Serializable):
    """What the rules know of a connection and its two ends."""

    def __init__(self, conversation: Conversation, is_bare: bool) -> None:
        self.conversation, self.is_bare = conversation, is_bare
        self.is_complete = False  # the capture has every vital chunk since the handshake
        self.is_running = False  # snapshots flow
        self.has_ddnet_client = self.has_ddnet_server = False
        self.ddnet_version = DDNET_WITH_128_PLAYERS  # the client's
        self.is_logged_in = False  # to the remote console
        self.login_order: int | None = None  # of an `rcon_auth` that the server has not acknowledged
        self.inputs = InputAnswers(conversation)
        self.short_request: ShortRequest | None = None
        self.dropped_request: ShortRequest | None = None  # the last that got its note

    def learn(self, message: Message) -> None:
        name = message.name
        if self.short_request is not None and name in self.short_request.answers:
            self.short_request = None
        if name == "map_change":
            self.inputs.take_inputs()  # what went wrong on the old map is over
            self.inputs = InputAnswers(self.conversation)
        elif name == "rcon_auth":
            self.login_order = message.order
        elif name in ("rcon_auth_on", "rcon_auth_off", "rcon_auth_status"):
            self.is_logged_in = name != "rcon_auth_off" and message.fields.get("auth_level") != 0
        elif name == "capabilities":
            self.has_ddnet_server = True
        elif name in ("client_version", "cl_is_ddnet_legacy") or _is_greeting(message):
            self.has_ddnet_client = True
            if isinstance(version := message.fields.get("ddnet_version"), int):
                self.ddnet_version = version

    @property
    def may_be_logged_in(self) -> bool:
        return self.is_logged_in or self.login_order is not None or not self.is_complete

    def is_ddnet_server(self, packet: Packet) -> bool:
        return self.has_ddnet_server or packet.dialect == DDNET

    def has_teeworlds_client(self, dialect: str) -> bool:
        """A DDNet client says what it is during the join, so the capture must have that."""
        return dialect != DDNET and not self.has_ddnet_client and (self.is_complete or self.is_bare)

    def watch_short_request(self, packet: Packet, is_last: bool = False) -> None:
        request = self.short_request
        if request is not None and self.is_complete and request.is_dropped(packet, is_last):
            packet.notes.append(request.note)
            self.short_request, self.dropped_request = None, request


def accepts(packet: Packet, message: Message, peers: Peers) -> bool:
    """Whether the receiver acts on a message that carries no tick."""
    peers.learn(message)
    if _lacks_vital_flag(packet, message, peers) or _is_out_of_range(packet, message, peers):
        return False
    if message.vital and _has_invalid_text(packet, message, peers):
        return False
    name, known = message.name, len(packet.notes)
    if name in ("info", "rcon_auth"):
        _request_is_whole(packet, message, peers)
    elif name == "cl_say":
        _chat_is_heard(packet, message, peers)
    elif name == "sv_game_info":
        _game_flags_are_known(packet, message, peers)
    elif name == "cl_vote" and message.fields.get("vote") == 0:
        consequence = "the server counts only 1 for yes and -1 for no"
        IGNORED_BY_PEER.add(packet, "the vote is 0", consequence, message, "vote")
    elif name == "cl_call_vote" and str(message.fields.get("type", "option")).lower() not in _VOTE_TYPES:
        finding = "the vote's type must be option, kick or spectate"
        IGNORED_BY_PEER.add(packet, finding, "the server starts no vote", message, "type")
    elif name == "rcon_cmd" and not (peers.may_be_logged_in or _is_greeting(message)):
        consequence = "the server drops it until rcon_auth has succeeded"
        IGNORED_BY_PEER.add(packet, "rcon_cmd comes without a login", consequence, message, "id")
    return len(packet.notes) == known


def accepts_snapshot(packet: Packet, message: Message, tick: int, peers: Peers) -> bool:
    delta_tick = message.number("delta_tick", ABSENT)
    if tick != ABSENT and delta_tick != ABSENT:
        peers.inputs.add_snapshot(tick, tick - delta_tick)
    if message.size <= MAX_SNAPSHOT_PART and message.name != "snap":
        return True
    size = len(message.data("data")) if message.has("data") else 0
    part, count = message.number("part", -1), message.number("num_parts", 0)
    is_part = 0 <= part < count <= MAX_PARTS
    if size > MAX_SNAPSHOT_PART:
        field, finding = "data", f"{message.name} has {size} bytes of data"
        consequence = (
            f"the client drops a part of more than {MAX_SNAPSHOT_PART}, so split it into snap messages"
        )
    elif is_part and part < count - 1 and size < MAX_SNAPSHOT_PART:
        field, usual = "data", MAX_SNAPSHOT_PART
        finding = f"a part of the snapshot that is not the last has {size} bytes of data, not {usual}"
        consequence = f"the client places the parts {usual} bytes apart, and so cannot rebuild the snapshot"
    elif is_part and part == MAX_PARTS_IN_TEEWORLDS and peers.has_teeworlds_client(packet.dialect):
        field, finding = "num_parts", f"the snapshot has {count} parts"
        consequence = f"a Teeworlds client can join {MAX_PARTS_IN_TEEWORLDS} at most"
    else:
        return True
    IGNORED_BY_PEER.add(packet, finding, consequence, message, field)
    return False


def accepts_input(packet: Packet, message: Message, ack: int, peers: Peers) -> bool:
    size, known = message.number("input_size", INPUT_SIZE), len(packet.notes)
    if peers.is_running and not peers.is_bare:
        peers.inputs.add_input(packet, message, ack, size)
    if len(packet.notes) == known and not INPUT_SIZE <= size <= MAX_INPUT_SIZE:
        if size > INPUT_SIZE:
            outcome = "and the server drops the input"
        elif peers.is_ddnet_server(packet):  # how much it reads depends on its version
            outcome = "so the server does not get the whole input"
        else:
            outcome = f"and the server reads only {max(0, size // 4)} of its numbers"
        finding = f"input_size is {size}, not {INPUT_SIZE}"
        IGNORED_BY_PEER.add(packet, finding, f"it counts bytes, {outcome}", message, "input_size")
    return len(packet.notes) == known


def check_input_timing(packet: Packet, message: Message, peers: Peers) -> None:
    """After a change of map, an input that is still under way has a tick of the old one."""
    peers.inputs.take_inputs()
    early = message.number("time_left", 0)
    if early > EARLIEST_INPUT and peers.is_running and not peers.conversation.lacks_frames:
        finding = f"the client's input is for a tick that is {early // 1000} s away"
        advice = "the server sets it aside until then, so intended_tick must be just ahead of the snapshots"
        IGNORED_BY_PEER.add(packet, finding, advice, message, "time_left")


def check_header(packet: Packet, has_ddnet_receiver: bool) -> None:
    """DDNet's rules are those of `CNetBase::IsValidConnectionOrientedPacket` in its network.cpp."""
    header = header_of(packet)
    if header.has_unused_bits:
        old_ack = ack_as_064_reads_it(packet.wire)
        consequence = f"0.6.4 would read the ack as {old_ack}"
        if old_ack != header.ack:
            consequence += f", not {header.ack}, and drop the packet for it"
        if packet.dialect == V07:
            consequence += "; a 0.7 peer ignores them"
        UNUSED_BITS.add(packet, "unused header bits are set", consequence, None, "unused")
    if packet.notes or not has_ddnet_receiver or (packet.messages and not header.is_control):
        return
    if header.is_control and header.count:
        finding = f"a control packet has num_chunks {header.count}, not 0"
        IGNORED_BY_PEER.add(packet, finding, _DDNET_DROPS, None, "num_chunks")
    elif header.is_control and header.is_compressed:
        IGNORED_BY_PEER.add(packet, "a control packet is compressed", _DDNET_DROPS, None, "compression")
    elif not (header.is_control or header.is_resend):
        finding = "the packet has no chunks, and asks for no resend"
        IGNORED_BY_PEER.add(packet, finding, _DDNET_DROPS, None, "num_chunks").tag = HARMLESS


def _is_greeting(message: Message) -> bool:
    return message.name == "rcon_cmd" and message.fields.get("cmd") == DDNET_GREETING


def _lacks_vital_flag(packet: Packet, message: Message, peers: Peers) -> bool:
    name, is_game = message.name, message.kind == "game"
    if message.vital is not False or not (is_game or name in _VITAL_ONLY):
        return False
    # Newer DDNet clients take these, and a DDNet client's greeting is not meant to be run.
    may_be_ddnet = peers.has_ddnet_client or packet.dialect == DDNET
    if name in ("unknown", "sv_pre_input") or (name == "map_data" and may_be_ddnet) or _is_greeting(message):
        return False
    subject = "a game message" if is_game else name
    consequence = f"the {_receiver(packet)} drops {subject} without the vital flag"
    IGNORED_BY_PEER.add(packet, f"{name} is not vital", consequence, message, "vital")
    return True


def _is_out_of_range(packet: Packet, message: Message, peers: Peers) -> bool:
    if message.kind != "game":
        return False
    dialect, is_to_client = packet.dialect, packet.direction == "to_client"
    is_ddnet = peers.has_ddnet_client if is_to_client else peers.has_ddnet_server
    is_ddnet = is_ddnet or dialect == DDNET or (dialect == V064 and not peers.is_complete)
    max_clients = 64 if dialect == V07 else 16
    if is_ddnet:
        max_clients = 64 if is_to_client and peers.ddnet_version < DDNET_WITH_128_PLAYERS else 128
    for field, (low, high) in ranges(dialect, max_clients, is_ddnet).get(message.name, {}).items():
        value = message.fields.get(field)
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, int) and not low <= each <= high:  # a value with a name is in range
                where = f"below {low}" if high == MAX_INT else f"outside {low} to {high}"
                _note_out_of_range(packet, message, field, f"is {each}, {where}")
                return True
    return False


def _note_out_of_range(packet: Packet, message: Message, field: str, fault: str) -> None:
    consequence = f"the {_receiver(packet)} drops a message with a value out of range"
    IGNORED_BY_PEER.add(packet, f"{field} of {message.name} {fault}", consequence, message, field)


def _receiver(packet: Packet) -> str:
    return PEER[SENDER[packet.direction]]


def _has_invalid_text(packet: Packet, message: Message, peers: Peers) -> bool:
    if packet.direction == "to_server":
        is_checked = peers.is_ddnet_server(packet)
    else:
        is_ddnet = peers.has_ddnet_client or packet.dialect == DDNET
        is_checked = is_ddnet and peers.ddnet_version >= DDNET_WITH_UTF8_CHECK
    if is_checked:
        for key in message.fields:
            if key.endswith("_hex") and key != "url_hex":  # the client does without a map's URL
                field = key.removesuffix("_hex")
                consequence = f"a DDNet {_receiver(packet)} drops the message"
                finding = f"{field} of {message.name} is not valid UTF-8"
                IGNORED_BY_PEER.add(packet, finding, consequence, message, field)
                return True
    return False


def _request_is_whole(packet: Packet, message: Message, peers: Peers) -> None:
    if message.name == "info":
        if "password" not in message.fields and not peers.conversation.map:
            peers.short_request = ShortRequest(packet, message, "password", ("map_change",))
    elif packet.dialect != V07 and "request_commands" not in message.fields and not peers.is_logged_in:
        answers = ("rcon_line", "rcon_auth_status")
        peers.short_request = ShortRequest(packet, message, "request_commands", answers)


def _chat_is_heard(packet: Packet, message: Message, peers: Peers) -> None:
    if not peers.is_bare and not str(message.fields.get("message", "?")).strip():
        consequence = "the server drops an empty line"
        IGNORED_BY_PEER.add(packet, "cl_say has no text", consequence, message, "message")
    elif message.fields.get("mode") == "none" and peers.is_complete and not peers.is_ddnet_server(packet):
        consequence = "the server relays the line to nobody"
        IGNORED_BY_PEER.add(packet, "the mode of cl_say is none", consequence, message, "mode")


def _game_flags_are_known(packet: Packet, message: Message, peers: Peers) -> None:
    flags = message.fields.get("game_flags")
    if isinstance(flags, list) and peers.has_teeworlds_client(packet.dialect):
        for flag in flags:
            if flag.startswith("0x"):  # the bits that have no name
                _note_out_of_range(packet, message, "game_flags", f"has the unknown bits {flag}")


def check_tuning(packet: Packet, message: Message) -> None:
    """With laser_damage still in a list, 0.6's last value, a switch, spills past 0.7's."""
    if packet.dialect != V07:
        return
    try:
        spilled = unpack_ints(message.parts[-1].data)[TUNINGS_IN_07:]
    except EndsEarly:
        return
    # A 0 there may also be DDNet's jetpack_strength; then the place of laser_damage holds a switch.
    has_damage = message.fields.get("player_collision") not in (0, 1)
    if spilled and (len(spilled) == 1 or spilled[0] == 100 or (spilled[0] == 0 and has_damage)):
        finding = "the list still has 0.6's laser_damage"
        consequence = "a 0.7 client reads that as player_collision, and player_collision as player_hooking"
        REMOVED_IN_07.add(packet, finding, consequence, message, "player_collision")
