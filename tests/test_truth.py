"""What twdissect reads in each recording, against what the games' own logs say happened."""

import csv
import hashlib
import io
from collections import Counter, defaultdict

import twdissect
from tests.support import run
from tests.support.truth import each_of, recordings, shipped, texts_in

HEALTHY = ("full_", "ipv6_", "debian_", "mapchange_", "kick_")
TEEWORLDS = recordings("teeworlds")


class Findings:
    """What one pass over a capture found. It keeps no packet, as the busy captures are large."""

    def __init__(self, capture):
        self.packets = 0
        self.dialects = defaultdict(Counter)  # by the client's port
        self.directions = defaultdict(Counter)
        self.texts = defaultdict(set)  # by message and field
        self.notes, self.severities, self.crcs, self.messages = Counter(), Counter(), Counter(), Counter()
        self.items = set()
        for packet in twdissect.read(capture, show_secrets=True):
            self._add(packet)

    def _add(self, packet):
        port = packet.sport if packet.direction == "to_server" else packet.dport
        self.packets += 1
        self.dialects[port][packet.dialect] += 1
        self.directions[port][packet.direction] += 1
        self.notes.update(note.code for note in packet.notes)
        self.severities.update(note.severity for note in packet.notes)
        for message in packet.messages:
            self.messages[message.name] += 1
            if message.snapshot:
                self.crcs[message.snapshot.crc_ok] += 1
                if self.crcs.total() < 1000:  # items take long to work out
                    self.items.update(item.name for item in message.snapshot.items)
            else:
                for label, value in message.fields.items():
                    self.texts[message.name, label].update(texts_in(value))

    def all_texts(self):
        return set().union(*self.texts.values())


def given(*values):
    return {value for value in values if value}


def test_a_bare_clone_has_a_whole_game_of_every_dialect():
    played = [each.truth for each in shipped("teeworlds") if each.truth["chat"]]
    dialects = {connection["protocol"] for truth in played for connection in truth["connections"]}
    assert dialects == {"0.6.4", "0.6.5", "0.7", "ddnet"}
    assert {each.truth["encryption"] for each in shipped("metin2")} == {"none", "xtea", "key-agreement"}


@each_of(TEEWORLDS)
def test_teeworlds_is_read_as_the_logs_tell(recording):
    found = Findings(recording.capture)
    check_connections(found, recording.truth)
    check_texts(found, recording.truth)
    check_snapshots(found, recording.truth)
    check_notes(found, recording.name)


def check_connections(found, truth):
    assert found.packets == truth["udp_packets"]
    for connection in truth["connections"]:
        port = connection["client_port"]
        assert found.dialects[port].most_common(1)[0][0] == connection["protocol"]
        assert found.directions[port] == Counter(
            to_server=connection["packets_to_server"], to_client=connection["packets_to_client"]
        )
        if connection["entered_game"]:
            assert connection["player_name"] in found.texts["cl_start_info", "name"]


def check_texts(found, truth):
    assert given(*truth["chat"], *truth.get("auto_chat", ())) <= found.texts["cl_say", "message"]
    assert given(*truth["rcon_commands"]) <= found.texts["rcon_cmd", "cmd"]
    assert given(truth["rcon_password"]) <= found.texts["rcon_auth", "password"]
    if truth["client"] != "ddnet-16.4":  # its recording has an empty password on the wire
        assert given(truth.get("password_sent")) <= found.texts["info", "password"]
    assert given(truth["disconnect_reason"]) <= found.texts["close", "reason"]
    assert (
        given(*(vote["reason"] for vote in truth.get("votes", ()))) <= found.texts["cl_call_vote", "reason"]
    )
    info = truth.get("server_info") or {"name": None, "players": []}
    assert given(*truth["broadcasts"], info["name"], *info["players"]) <= found.all_texts()
    if truth["map"] and truth["map"]["downloaded"]:
        assert truth["map"]["name"] in found.texts["map_change", "name"]


def check_snapshots(found, truth):
    assert found.crcs[False] == 0
    if any(connection["entered_game"] for connection in truth["connections"]):
        assert found.crcs[True] >= max(1, 0.95 * found.messages["snap_single"])
        assert "character" in found.items
        assert "unknown" not in found.items


def check_notes(found, name):
    if "antispoof" not in name:  # that server really sends broken chunks
        assert found.notes["malformed"] == found.notes["unknown-message"] == 0
    if name.startswith(HEALTHY):
        assert found.severities["warning"] == found.severities["error"] == 0, found.notes
    if name.startswith("loss_"):
        assert found.notes["resend"]
    if name.startswith("fail_"):
        assert found.notes.keys() & {"no-reply", "version-mismatch", "malformed"}
    if name.startswith("token_padding"):
        assert found.notes["missing-padding"] == 1


def downloaded_maps(truth):
    maps = [truth["map"], *truth.get("maps", []), *truth.get("maps_by_protocol", {}).values()]
    return {each["sha256"] for each in maps if each and each["downloaded"]}


@each_of([each for each in TEEWORLDS if downloaded_maps(each.truth)])
def test_exported_maps_are_the_servers_files(recording, tmp_path):
    run("export", "maps", recording.capture, "-o", tmp_path)
    written = {hashlib.sha256(path.read_bytes()).hexdigest() for path in tmp_path.rglob("*.map")}
    assert downloaded_maps(recording.truth) <= written


@each_of([each for each in TEEWORLDS if each.truth["chat"]])
def test_each_typed_line_is_exported_once_with_its_speaker(recording):
    truth, keys = recording.truth, ("player_name", "name_on_server")
    players = given(*(connection.get(key) for connection in truth["connections"] for key in keys))
    rows = list(csv.reader(io.StringIO(run("export", "chat", recording.capture).stdout)))
    spoken = Counter(cell for row in rows if players & set(row) for cell in row if cell in truth["chat"])
    assert spoken == Counter(truth["chat"])


@each_of(
    [
        each
        for each in shipped("teeworlds") + shipped("metin2")
        if "full" in each.name or "session" in each.name
    ]
)
def test_the_typed_password_is_shown_only_on_request(recording):
    password = recording.truth.get("rcon_password") or recording.truth["password"]
    assert password not in run("read", recording.capture, "--json").stdout
    assert password in run("read", recording.capture, "--json", "--show-secrets").stdout


@each_of(recordings("metin2"))
def test_metin2_is_read_as_its_writers_tell(recording):
    truth = recording.truth
    encoding = truth.get("text_encoding", "cp1252")
    packets = list(twdissect.read(recording.capture, show_secrets=True, encoding=encoding))
    for number, connection in enumerate(truth["connections"]):
        own = [packet for packet in packets if connection["client_port"] in (packet.sport, packet.dport)]
        for kind in ("CG", "GC"):
            read = [(m.id, m.size) for packet in own for m in packet.messages if m.kind == kind]
            written = [p for p in truth["packets"] if (p["conn"], p["dir"]) == (number, kind)]
            assert read == [(each["opcode"], each["size"]) for each in written]
    texts = {text for packet in packets for message in packet.messages for text in texts_in(message.fields)}
    assert given(truth["login"], truth["password"], *(line["text"] for line in truth["chat"])) <= texts
    codes = {note.code for packet in packets for note in packet.notes}
    assert not codes & {"malformed", "unknown-message", "sequence-mismatch"}
    assert ("encrypted" in codes) == (truth["encryption"] == "key-agreement")
