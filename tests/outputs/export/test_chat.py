import pytest

from tests.support import CAPTURES, run
from tests.support.scripted_games import (
    TEAM,
    WHISPER,
    Capture,
    Client,
    DDNetClient,
    game,
    recordings,
    rows_of,
)
from twdissect.outputs.export import chat

NAMES = ["ann", "bob", "far away"]


def lines_of(result):
    return [(row["player"], row["channel"], row["message"]) for row in rows_of(result)]


def transcript(capture):
    return lines_of(capture.run("export", "chat"))


def table(kind=Client):
    capture = Capture()
    return capture, kind(capture, 50000).meet(0, NAMES), kind(capture, 50001).meet(1, NAMES)


@recordings("full_", "loss_", "kick_", "mixed_075", "mapchange_ddnet")
def test_what_was_typed_stands_once_in_order_with_its_speaker(capture, truth):
    players = {each.get("name_on_server", each["player_name"]) for each in truth["connections"]}
    spoken = [
        line for line in lines_of(run("export", "chat", capture, "--show-secrets")) if line[0] in players
    ]
    assert [text for _, channel, text in spoken if channel != "command"] == truth["chat"]
    assert sorted(text for _, channel, text in spoken if channel == "command") == sorted(
        truth.get("auto_chat", [])
    )


@recordings("xtea_session", "qcx_", "noseq_", game="metin2")
def test_metin2_talk_and_whispers(capture, truth):
    assert lines_of(run("export", "chat", capture)) == [
        ("Aldric", "talk", "hello from the open set"),
        ("Brynja", "shout", "anyone selling potions?"),
        ("Aldric", "whisper to Brynja", "meet me at the bridge"),
        ("Brynja", "whisper to Aldric", "on my way"),
    ]


@recordings("openmt2_session", game="metin2")
def test_metin2_with_two_clients(capture, truth):
    typed = [(each["conn"], each["text"]) for each in truth["chat"] if each["dir"] == "CG"]
    spoken = [(player, text) for player, _, text in lines_of(run("export", "chat", capture)) if player]
    assert spoken == [({2: "Aldric", 4: "Brynja"}[connection], text) for connection, text in typed]


@recordings("handmade_rest", game="metin2")
def test_metin2_in_another_code_page_and_without_a_prefix(capture, truth):
    lines = lines_of(run("export", "chat", capture, "--encoding", truth["text_encoding"]))
    assert [text for _, _, text in lines] == ["Zażółć gęślą jaźń"]


@pytest.mark.parametrize("kind", [Client, DDNetClient])
def test_a_line_said_twice_stands_twice_whatever_the_copies(kind):
    capture, ann, bob = table(kind)
    resends = [ann.say("gg"), ann.say("gg"), bob.say("gg")]
    resends += [client.hear(speaker, "gg") for client in (ann, bob) for speaker in (2, 0, 1, 0, 2)]
    for resend in resends:
        resend()
    assert [line[0] for line in transcript(capture)] == ["ann", "ann", "bob", "far away", "far away"]


def test_the_echo_gives_the_wording_and_the_channel_and_the_client_the_time():
    capture, ann, _ = table()
    ann.say("hi\tall  " + "x" * 200)
    sent = capture.now
    capture.now += 3
    ann.hear(0, "hi all  " + "x" * 120, TEAM)
    result = capture.run("export", "chat")
    assert lines_of(result) == [("ann", "team", "hi all  " + "x" * 120)]
    assert float(rows_of(result)[0]["time"]) % 100 == pytest.approx(sent, abs=1e-5)


def test_a_new_name_does_not_part_a_line_from_its_echo():
    capture, ann, _ = table()
    ann.say("hi")
    ann.meet(0, ["anna"]).hear(0, "hi")
    assert transcript(capture) == [("anna", "all", "hi")]


def test_lines_without_an_echo_keep_their_place():
    capture, ann, bob = table()
    ann.say("/rank")
    ann.chunk(True, game(39, "team", "3"))
    ann.say("muted")
    bob.hear(-1, "muted")
    assert transcript(capture) == [
        ("ann", "command", "/rank"),
        ("ann", "command", "/team 3"),
        ("ann", "all", "muted"),
        ("", "server", "muted"),
    ]


def test_a_copy_resent_much_later_is_no_new_line_but_a_fresh_one_is():
    capture, ann, bob = table()
    ann.hear(2, "late")
    resend = bob.hear(2, "late", is_lost=True)
    ann.hear(-1, "You are muted")
    capture.now += 60
    resend()
    bob.hear(-1, "You are muted")
    assert [text for _, _, text in transcript(capture)] == ["late", "You are muted", "You are muted"]


def test_who_joins_later_cannot_have_heard_an_earlier_line():
    capture = Capture()
    Client(capture, 50000).hear(-1, "Welcome")
    capture.now += 2
    Client(capture, 50001).hear(-1, "Welcome")
    assert len(transcript(capture)) == 2


@pytest.mark.parametrize(
    ("server", "count"), [(("10.0.0.9", 8303), 2), (("10.0.0.1", 8304), 2), (("2001:db8::1", 8303), 1)]
)
def test_servers_are_told_apart(server, count):
    capture = Capture()
    for client in [Client(capture), Client(capture, 50001, server)]:
        client.hear(-1, "Vote passed")
    assert len(transcript(capture)) == count


def test_whispers_in_07():
    capture, ann, bob = table()
    ann.say("psst", WHISPER, 1)
    ann.say("psst", WHISPER, 2)
    bob.hear(0, "psst", WHISPER, 1)
    ann.hear(0, "psst", WHISPER, 1)
    assert transcript(capture) == [("ann", "whisper to bob", "psst"), ("ann", "whisper to far away", "psst")]


def test_whispers_in_ddnet_are_typed_as_commands():
    capture, ann, bob = table(DDNetClient)
    for typed, text in [("/w bob one", "one"), ("/c two", "two"), ('/whisper "bob" three', "three")]:
        ann.say(typed)
        ann.hear(1, text, team=2)
        bob.hear(0, text, team=3)
    ann.say("/w far away four")
    assert transcript(capture) == [
        *(("ann", "whisper to bob", text) for text in ("one", "two", "three")),
        ("ann", "whisper to far away", "four"),
    ]


def test_without_names_a_speaker_has_a_number():
    capture = Capture()
    client = Client(capture)
    client.say("hi")
    client.hear(7, "hi")
    assert transcript(capture) == [("#7", "all", "hi")]


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        *((text, f"'{text}") for text in ["=1+1", "+1", "-1", "@SUM(A1)", "  =1", "＝1"]),
        ("\t=1", "\\t=1"),
        ("\r=1", "\\r=1"),
        ("a\nb", "a\\nb"),
        ("\x1b[2J\x9b\u202e", "\\x1b[2J\\x9b\\u202e"),
        ('",=1,"', '",=1,"'),
        ("1+1=2", "1+1=2"),
    ],
)
def test_cells_from_the_wire_stay_text(text, cell):
    capture = Capture()
    Client(capture).meet(0, [text]).hear(0, text)
    assert transcript(capture) == [(cell, "all", cell)]


def test_a_semicolon_is_quoted():
    capture = Capture()
    Client(capture).hear(-1, "x;=1")
    assert capture.run("export", "chat").stdout.endswith(',"x;=1"\n')


def test_no_line_is_lost_when_few_can_be_remembered(monkeypatch):
    monkeypatch.setattr(chat, "MAX_RECENT", 4)
    capture, ann, _ = table()
    for number in range(30):
        ann.say(f"/{number % 3}")
    assert [text for _, _, text in transcript(capture)] == [f"/{number % 3}" for number in range(30)]


def test_a_cut_file_gives_its_waiting_lines_and_then_the_error():
    capture, ann, _ = table()
    ann.say("/rank")
    ann.say("cut")
    result = run("export", "chat", "-", input=capture.pcap()[:-2], exit_code=1)
    assert lines_of(result) == [("ann", "command", "/rank")]
    assert "standard input" in result.stderr


def test_no_chat_is_a_header_and_no_file_is_nothing(tmp_path):
    assert run("export", "chat", CAPTURES / "wrongpw_065.pcap").stdout == "time,player,channel,message\n"
    assert run("export", "chat", tmp_path / "absent", exit_code=1).stdout == ""


def test_repeated_text_takes_few_comparisons_per_line(monkeypatch):
    monkeypatch.setattr(chat, "MAX_LOOK_BACK", 4)
    compared, is_copy = [], chat._is_copy
    monkeypatch.setattr(chat, "_is_copy", lambda *given: compared.append(1) or is_copy(*given))
    capture = Capture()
    clients = [Client(capture, 50000 + own).meet(own, NAMES) for own in range(3)]
    for client, speaker in zip(clients, (0, 0, 1), strict=True):
        for _ in range(300):
            client.hear(speaker, "spam")
    rows = lines_of(capture.run("export", "chat"))
    assert rows == [("ann", "all", "spam")] * 300 + [("bob", "all", "spam")] * 300
    assert len(compared) < 900 * 4


def test_a_password_is_masked_unless_asked_for():
    capture = Capture()
    DDNetClient(capture).meet(0, NAMES).say("/login ann hunter2")
    assert "hunter2" not in capture.run("export", "chat").stdout
    assert "/login ann hunter2" in capture.run("export", "chat", "--show-secrets").stdout
