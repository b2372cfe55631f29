"""Secrets among the bytes that make no packet."""

import pytest

from tests.support.metin2 import HANDSHAKE, LOGIN3, MOVED, C, S, dissected, messages, phase, snapped, talk
from twdissect.games.metin2.layers import cg


@pytest.mark.parametrize(
    "sent",
    [[b"\xde" + LOGIN3[1:]], [LOGIN3[:45]], [LOGIN3[:45], 10, LOGIN3[55:]], [20, LOGIN3[20:]]],
    ids=["renumbered", "cut", "gap after", "gap before"],
)
def test_a_password_stays_masked_in_damaged_streams(sent):
    turns = [*HANDSHAKE, (S, phase("auth")), *((C, each) for each in sent)]
    for is_shown in True, False:
        text = repr(messages(talk(turns, show_secrets=is_shown)))
        assert ("Maple" in text or b"Maple".hex() in text) == is_shown


def test_the_end_of_a_password_is_not_taken_for_a_cut_login():
    login = bytes(cg.Login3(login="ann", password="not-Tempo", client_key=b"k" * 16))
    start = login.index(b"ot-Tempo")  # "o" is the opcode of login3
    source = snapped([*HANDSHAKE, (S, phase("auth")), (C, start), (C, login[start:])], 25)
    assert [each.fields for each in messages(dissected(source), "CG")[1:]] == [{"data": "***"}]


def test_a_damaged_login_stays_masked_though_the_server_has_moved_on():
    turns = [*HANDSHAKE, (S, phase("login")), (C, b"\xde" + LOGIN3[1:]), (S, phase("select") + MOVED)]
    assert messages(talk(turns), "CG")[1].fields == {"data": "***"}
