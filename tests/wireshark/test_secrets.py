"""No answer to the plugin holds a secret, whether it is a preview, a late packet or a later visit."""

import re

import pytest

from tests.support import CAPTURES, ROOT, frames, run
from tests.support.fuzz_targets import wireshark_fields
from tests.support.metin2 import HANDSHAKE, LOGIN3, C, S, phase
from tests.support.saving import frames_of
from tests.support.teeworlds import Game
from twdissect.engine.game import secret_finder_of
from twdissect.layers import v07
from twdissect.model.settings import Settings
from twdissect.redact.redactor import Redactor
from twdissect.wireshark.session import WiresharkSession


def all_answers(capture):
    """With the bytes of each tab spelled out."""
    captured, session = frames_of(capture), WiresharkSession(Settings(), wireshark_fields(), has_items=False)
    answers = []
    for frame in captured:
        each = frame.datagram
        answers.append(
            session.first_visit(
                frame.number, each.time, frame.wire_length, (each.sport, each.dport), frame.data
            )
        )
    text = b"".join(answers + [session.later_visit(frame.number) for frame in captured])
    return text + b"".join(
        bytes.fromhex(tab.decode()) for tab in re.findall(rb"=tab\t\d+\t0\t0\t(\w+)", text)
    )


def test_only_what_a_player_says_is_shown(tmp_path):
    run("read", ROOT / "tests/data/secrets/secrets.log.zst", "-w", tmp_path / "all.pcap")
    assert {*re.findall(rb"HUNTER(\d\d)", all_answers(tmp_path / "all.pcap"))} == {b"25", b"29", b"69"}


@pytest.mark.parametrize("cut", [30, 35, 40])
@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (2, 1, 0)])
def test_a_login_in_several_segments(tmp_path, cut, order):
    pieces = LOGIN3[:cut], LOGIN3[cut : cut + 4], LOGIN3[cut + 4 :] + b"\xaf"
    made, sent = [], {C: 0, S: 0}
    for side, data in [*HANDSHAKE, (S, phase("auth")), *((C, piece) for piece in pieces)]:
        ports = frames.tcp()[:4] if side == C else frames.tcp()[2:4] + frames.tcp()[:2]
        segment = ports + sent[side].to_bytes(4) + bytes(4) + b"\x50\x08" + bytes(6) + data
        made.append(frames.ipv4(segment, frames.TCP, src="10.0.0.2"))
        sent[side] += len(data)
    (tmp_path / "login.pcap").write_bytes(frames.pcap(made[:-3] + [made[at - 3] for at in order], link=101))
    shown = all_answers(tmp_path / "login.pcap")
    assert b"login3.password" in shown
    assert not any(b"Maple-4821"[at : at + 3] in shown for at in range(7))


def first_frames(name, count):
    return [frame.data for frame in frames_of(CAPTURES / name)[:count]]


@pytest.mark.parametrize("damaged", [5, 8, 11])
def test_skipped_bytes_of_a_login_are_masked_while_they_wait_and_again_in_their_turn(tmp_path, damaged):
    made = first_frames("metin2_xtea_session.pcap", 36)
    made[damaged] = made[damaged][:66] + b"\xee" + made[damaged][67:]
    (tmp_path / "damaged.pcap").write_bytes(frames.pcap(made, link=1))
    assert b"***" in all_answers(tmp_path / "damaged.pcap")


def test_a_preview_teaches_the_finder_nothing():
    game = (
        Game("0.7")
        .enter()
        .client(v07.RconAuth(password="swordfish"))
        .client(v07.RconAuth(password="marlin77"))
    )
    *_, known, previewed, said = game.chat("swordfish marlin77").read(show_secrets=True)
    redactor = Redactor(Settings(), secret_finder_of)
    redactor.redact([known])
    redactor.redact_previews(previews := [previewed, said])
    redactor.redact(later := [said])
    assert previews[-1].messages[0].fields["message"] == "*** ***"
    assert later[-1].messages[0].fields["message"] == "*** marlin77"


def test_another_game_may_take_the_number_that_a_waiting_connection_was_shown_with(tmp_path):
    made = first_frames("metin2_xtea_session.pcap", 9)
    del made[3]  # the greeting, so the connection waits for its hole to be filled
    made += first_frames("wrongpw_065.pcap", 4)
    (tmp_path / "both.pcap").write_bytes(frames.pcap(made, link=1))
    shown = all_answers(tmp_path / "both.pcap")
    assert b"handshake" in shown and b"info.password" in shown
