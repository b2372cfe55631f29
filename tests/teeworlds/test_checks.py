"""Well-formed packets that their receiver reads otherwise than their sender meant."""

import pytest
from scapy.packet import Raw

from tests.support.teeworlds import Game, bare, codes, dissected, each_dialect, faults, packets, text_of
from twdissect.common.compiled import replace
from twdissect.layers import ddnet, v06, v07


def test_a_connless_flag_on_a_connections_header_is_malformed():
    packet = Game("0.6.4").client(Game("0.6.4").layers.ClStartInfo(name_="x"), flags="connless").last()
    assert (codes([packet]), packet.player) == (["malformed"], None)


@pytest.mark.parametrize(
    ("dialect", "old_ack"), [("0.6.4", 1029), ("0.6.5", 3077), ("ddnet", 1029), ("0.7", 5)]
)
def test_unused_bits(dialect, old_ack):
    found = Game(dialect).chat(unused=1, ack=5, flags=["token"] * (dialect == "0.6.5")).read()
    assert (codes(found), found[-1].header["ack"]) == (["unused-bits"], 5)
    assert f"0.6.4 would read the ack as {old_ack}" in text_of(found, "unused-bits")


@each_dialect
def test_a_client_that_always_sets_unused_bits_is_still_recognised(dialect):
    bit = 0x40 if dialect == "0.7" else 0x04
    source = [
        replace(each, payload=bytes([each.payload[0] | bit * (each.dport == 8303)]) + each.payload[1:])
        for each in Game(dialect).chat().sent
    ]
    found = dissected(source)
    assert [(each.dialect, codes([each])) for each in found] == [
        (dialect, ["unused-bits"] * (each.dport == 8303)) for each in source
    ]
    assert (bare(source[-1].payload).dialect, faults([bare(source[-1].payload)])) == (
        dialect,
        ["unused-bits"],
    )


def test_laser_damage_in_a_07_tuning_list():
    found = packets("mixed_075_and_ddnet_to_ddnet")
    flagged = [each.frame for each in found if any("laser_damage" in note.text for note in each.notes)]
    assert flagged == [18]
    old_list = Game("0.7").chunk(Raw(bytes(v06.SvTuneParams())), id=6 << 1, sequence=1)
    assert codes(Game("0.7").server(old_list).read()) == ["removed-in-0.7"]
    assert codes(Game("0.7").server(v07.SvTuneParams()).read()) == []
    assert codes(Game("ddnet").server(ddnet.SvTuneParams()).read()) == []
