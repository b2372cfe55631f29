"""Connectionless packets: requests for a server's info, and their answers."""

from tests.support.teeworlds import codes, packets


def test_server_infos_list_their_players():
    infos = [
        (each.dialect, each.messages[0])
        for each in packets("serverinfo_ddnet")
        if "clients" in each.messages[0].fields
    ]
    assert {(dialect, info.name) for dialect, info in infos} == {
        ("0.7", "info"), ("ddnet", "info"), ("ddnet", "info_extended"), ("ddnet", "info_64"),
    }  # fmt: skip
    for _, info in infos:
        assert sorted(client["name"] for client in info.fields["clients"]) == ["fox tee", "hana"]


def test_browsing_in_06_says_what_the_wire_leaves_open():
    found = packets("serverinfo_065")
    readings = {(each.messages[0].name, each.dialect, *codes([each])) for each in found}
    assert readings == {
        ("info", "0.6.5"),
        ("request_info", "0.6.4"),
        ("request_info", "0.6.4", "ambiguous-dialect"),
    }
    assert all(each.is_browsing for each in found)
    assert "ambiguous-dialect" not in codes(packets("full_065"))  # there the game tells
