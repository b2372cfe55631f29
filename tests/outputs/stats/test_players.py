from tests.support.scripted_games import Capture, Client, DDNetClient, stats


def test_an_echo_gives_the_id_and_a_later_join_its_name():
    capture = Capture()
    old = Client(capture)
    old.say("gg")
    old.hear(0, "gg")  # someone else's, by chance
    assert stats(capture)["connections"][0]["player_id"] is None
    for line in ("anyone up for a round?", "then I play alone"):
        old.say(line)
        old.hear(1, line)
    assert "#1" in capture.run("stats").stdout
    Client(capture, 50001).meet(2, ["ann", "bob", "cora"])
    old.say("hi")
    report = stats(capture)
    assert [(each["player"], each["player_id"]) for each in report["connections"]] == [
        ("bob", 1),
        ("cora", None),
    ]
    assert [(each["id"], each["name"]) for each in report["players"]] == [(0, "ann"), (1, "bob"), (2, "cora")]


def test_another_server_names_nobody():
    capture = Capture()
    old = Client(capture)
    Client(capture, 50001, ("10.0.0.9", 8303)).meet(1, ["ann", "bob"])
    old.say("anyone up for a round?")
    old.hear(0, "anyone up for a round?")
    assert stats(capture)["connections"][0]["player"] is None


def test_a_whole_snapshot_names_the_local_player():
    capture = Capture()
    DDNetClient(capture).meet(1, ["ann", "bob"])
    assert stats(capture)["connections"][0]["player"] == "bob"
