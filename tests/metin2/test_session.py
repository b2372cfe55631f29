"""XTEA and its keys, and the ciphers that no capture opens."""

import random

import pytest

from tests.support import run_json
from tests.support.metin2 import (
    CLIENT_KEY,
    HANDSHAKE,
    LOGIN2,
    LOGIN3,
    MOVED,
    MOVES,
    PONG,
    C,
    S,
    any_cut,
    codes,
    conversation,
    dissected,
    encrypted,
    in_game,
    made_up,
    marked,
    messages,
    moved,
    names,
    notes,
    phase,
    segments,
    segments_of,
    snapped,
    talk,
)
from twdissect.games.metin2.crypto import xtea
from twdissect.games.metin2.layers import cg, gc

EUROPE, ELSEWHERE, OWN = b"1234abcd5678efgh", b"testtesttesttest", b"our secret pong!"
CLASSIC, KOREAN = bytes.fromhex("c928b68fff5d0c89356b6287eb9cb881"), b"JyTxtHljHJlVJHor"
REPLIES = [gc.Empire(empire="red"), phase("game"), *(moved(step) for step in range(6))]
OPENED = ["empire", "phase"] + ["move"] * 6


def session(static=EUROPE, mixing=CLASSIC):
    client, server = (CLIENT_KEY, xtea.encrypt(CLIENT_KEY, mixing)) if mixing else (static, static)
    return [
        *HANDSHAKE,
        (S, phase("login")),
        (C, encrypted(static, LOGIN2 + b"\xaf")),
        (S, encrypted(server, *REPLIES)),
        (C, encrypted(client, marked([*MOVES[:2], PONG]), marked(MOVES, 4))),
    ]


def assert_opened(packets, before=()):
    assert names(packets, "GC")[3:] == [*before, *OPENED]
    assert names(packets, "CG")[-12:] == ["login2", *["player_move"] * 2, "pong", *["player_move"] * 8]
    assert not codes(packets)


def key_agreement():
    noise = random.Random(2).randbytes
    keys = {"agreed_length": 256, "data_length": 256, "data": noise(256)}
    turns = [(S, gc.KeyAgreement(**keys)), (C, cg.KeyAgreement(**keys)), (S, gc.KeyAgreementCompleted())]
    return [*HANDSHAKE, *turns, (S, noise(20) + moved() * 4), (C, noise(20) + marked(MOVES))]


@pytest.mark.parametrize("static", [EUROPE, ELSEWHERE])
@pytest.mark.parametrize("mixing", [CLASSIC, KOREAN, None])
def test_the_well_known_keys(static, mixing):
    packets = any_cut(session(static, mixing))
    assert_opened(packets)
    assert packets[3].plain == LOGIN2 + b"\xaf\0\0\0"
    assert not packets[0].plain


def test_the_key_changes_inside_a_segment():
    *opening, login, replies, moves = session()
    packets = any_cut([*opening, (C, login[1] + moves[1]), replies])
    assert_opened(packets)
    assert len(packets[3].messages) == 12


def test_pings_on_either_side_of_the_login_are_under_the_static_key():
    *opening, login, replies, moves = session()
    ping = (S, encrypted(EUROPE, gc.Ping()))
    assert_opened(any_cut([*opening, ping, login, ping, replies, moves]), ["ping", "ping"])


def test_a_handshake_reply_that_crosses_the_phase_is_plain():
    turns = session()
    assert_opened(any_cut([*turns[:3], HANDSHAKE[1], *turns[3:]]))


def test_a_refusal_under_the_static_key():
    packets = any_cut([*session()[:4], (S, encrypted(EUROPE, gc.LoginFailure(status="FULL")))])
    assert (messages(packets)[-1].fields, codes(packets)) == ({"status": "FULL"}, [])


def test_the_auth_connection_keeps_its_key():
    reply = encrypted(ELSEWHERE, gc.PackIv(data=random.Random(1).randbytes(288)), gc.AuthSuccess(result=1))
    packets = any_cut(
        [*HANDSHAKE, (S, phase("auth")), (C, encrypted(ELSEWHERE, LOGIN3 + b"\xaf")), (S, reply)]
    )
    assert (names(packets)[-3:], codes(packets)) == (["login3", "pack_iv", "auth_success"], [])


def test_a_servers_own_key_needs_the_option():
    assert_opened(any_cut(session(OWN), key=OWN))
    packets = any_cut(session(OWN))
    assert (names(packets), codes(packets)) == (["phase", "handshake", "handshake", "phase"], ["encrypted"])
    assert "--key" in notes(packets)[0].text
    assert "encryption" in conversation(segments(session(OWN))).ending


def test_no_unknown_key_makes_up_a_message():
    chance = random.Random(5)
    for _ in range(300):
        packets = talk(session(chance.randbytes(16)))
        assert (len(messages(packets)), codes(packets)) == (4, ["encrypted"])


def test_an_unknown_mixing_key_hides_only_the_servers_packets():
    packets = any_cut(session(mixing=OWN))
    assert (len(names(packets, "GC")), len(names(packets, "CG")), codes(packets)) == (3, 13, ["encrypted"])
    assert_opened(talk(session(mixing=OWN), key=OWN))


def test_a_forks_plain_login_is_not_taken_for_ciphertext():
    packets = any_cut([*HANDSHAKE, (S, phase("auth")), (C, b"\xde" + LOGIN3[1:] + bytes(7))])
    assert codes(packets)[0] == "unknown-message"
    assert "encrypted" not in codes(packets)


def test_blocks_are_found_again_after_a_gap():
    *opening, (_, replies), moves = session()
    packets = any_cut([*opening, (S, replies[:43]), (S, 18), (S, replies[61:]), moves])
    assert (names(packets, "GC")[3:], codes(packets)) == (OPENED[:-1], ["stream-gap"])


def test_a_lost_login_leaves_the_rest_encrypted():
    turns = session()
    turns[3] = (C, 56)
    packets = talk(turns)
    assert (len(messages(packets)), sorted(codes(packets))) == (4, ["encrypted", "stream-gap"])


def test_a_lost_phase_does_not_hide_the_cipher():
    turns = session()
    turns[2] = (S, 2)
    packets = talk(turns)
    assert names(packets, "CG")[:3] == ["handshake", "login2", "player_move"]
    assert (names(packets, "GC")[2:], codes(packets)) == (OPENED, ["stream-gap"])


def test_midstream_ciphertext():
    turns = session()[4:]
    packets = any_cut(turns, opens=False, dialect="metin2")
    assert (messages(packets), codes(packets).count("encrypted")) == ([], 1)
    assert names(talk(session(mixing=None)[4:], opens=False, dialect="metin2"), "GC") == OPENED


def test_key_agreement():
    noise = random.Random(2).randbytes
    keys = {"agreed_length": 256, "data_length": 256, "data": noise(256)}
    turns = [(S, gc.KeyAgreement(**keys)), (C, cg.KeyAgreement(**keys)), (S, gc.KeyAgreementCompleted())]
    packets = any_cut([*HANDSHAKE, *turns, (S, noise(500)), (C, noise(500)), (C, 9), (C, noise(50))])
    assert names(packets)[3:] == ["key_agreement", "key_agreement", "key_agreement_completed"]
    assert codes(packets) == ["encrypted"]
    assert "Diffie-Hellman" in notes(packets)[0].text


@pytest.mark.parametrize("lost", [2, 3, 4])
def test_key_agreement_of_which_a_packet_is_lost(lost):
    turns = key_agreement()
    turns[lost] = turns[lost][0], len(bytes(turns[lost][1]))
    packets = any_cut(turns)
    assert all(name.startswith("key_agreement") for name in names(packets)[3:])
    assert ["Diffie-Hellman" in each.text for each in notes(packets) if each.code == "encrypted"] == [True]


@pytest.mark.parametrize("opens", [True, False])
def test_key_agreement_of_which_only_the_clients_side_is_captured(opens):
    packets = any_cut([turn for turn in key_agreement() if turn[0] == C], opens=opens, dialect="metin2")
    assert (names(packets), codes(packets)[-1]) == (["handshake", "key_agreement"], "encrypted")


@pytest.mark.parametrize("side", [C, S])
def test_a_lost_round_of_the_handshake_does_not_hide_the_cipher(side):
    again = [(S, gc.Handshake(token=0xC196C5C2)), HANDSHAKE[1]]
    packets = any_cut(
        [*HANDSHAKE, *((who, 13 if who == side else data) for who, data in again), *session()[2:]]
    )
    assert (names(packets, "GC")[-8:], len(names(packets, "CG")), codes(packets)) == (
        OPENED,
        13 + (side == S),
        ["stream-gap"],
    )


def test_a_missing_login_is_not_blamed_on_the_keys():
    for source in segments([turn for turn in session() if turn[0] == S]), snapped(session(), 40):
        (fault,) = (each for each in notes(dissected(source)) if each.code == "encrypted")
        assert "lacks the client's login" in fault.text


def test_the_auth_servers_side_alone_opens():
    packets = any_cut(
        [
            HANDSHAKE[0],
            (S, phase("auth")),
            (S, encrypted(EUROPE, gc.AuthSuccess(login_key=0x3F134BDE, result=1))),
        ]
    )
    assert (names(packets)[-1], codes(packets)) == ("auth_success", [])


def test_a_snap_length_under_xtea():
    turns = [
        *session()[:4],
        *((S, encrypted(xtea.encrypt(CLIENT_KEY, CLASSIC), each)) for each in (gc.Points(), gc.Ping())),
    ]
    packets = dissected(snapped(turns, 60))
    assert (names(packets)[-2:], codes(packets)) == (["points", "ping"], ["truncated"])


@pytest.mark.parametrize(
    ("turns", "key", "wanted"),
    [
        (session(), None, "1234abcd5678efgh"),
        (session(OWN), OWN, "--key"),
        (session(), OWN, "1234abcd5678efgh, not --key"),
        (in_game(), OWN, "none, not --key"),
    ],
)
def test_the_login_says_which_key_opened_it(turns, key, wanted):
    packets = talk(turns, key=key)
    assert [packet.header["xtea_key"] for packet in packets if "xtea_key" in packet.header] == [wanted]
    assert ("--key is not" in conversation(segments(turns), key=key).evidence, codes(packets)) == (
        "not" in wanted,
        [],
    )


def test_plain_text_after_a_key_agreement_is_read():
    packets = dissected(segments_of(made_up("key_agreement_decrypted")))
    assert (names(packets)[6:], codes(packets)) == (
        ["phase", "login2", "empire", "phase", "phase", "chat", "move"],
        [],
    )
    rest = [(S, phase("login")), (C, LOGIN2 + b"\xaf"), (S, phase("game") + MOVED), (C, marked(MOVES))]
    packets = any_cut([*key_agreement()[:5], *rest])
    assert (names(packets)[-16:], codes(packets)) == (["move"] * 8 + ["player_move"] * 8, [])


def test_the_note_on_a_key_agreement_tells_the_way_to_the_plain_text():
    (fault,) = notes(talk(key_agreement()))
    assert fault.message.name == "key_agreement_completed"
    for step in "desc.cpp", "log", "--headers", "_IMPROVED_PACKET_ENCRYPTION_":
        assert step in fault.text


def test_each_message_knows_the_key_that_opened_it():
    login, first, second = messages(talk(session()), "CG")[1:4]
    assert (login.cipher, first.cipher, second.cipher) == ((EUROPE, 0), (CLIENT_KEY, 0), (CLIENT_KEY, 1))


def test_text_with_a_control_byte_before_it_gets_a_note():
    def notes_of(message):
        data = bytes(gc.Chat(message=message)).hex()
        (packet,) = run_json("decode", "--as", "metin2", "--to", "client", data)
        return [(note["code"], "control byte" in note["text"]) for note in packet["notes"]]

    assert notes_of(b"\x01Mira : hi") == [("layout-mismatch", True)]
    assert notes_of(b"Mira : hi") == notes_of(b"\nMira : hi") == []
