"""The pages of `explain`. Expected bits and numbers come from the games' sources, not from the layers."""

import io
import pkgutil
import re
import shlex
import subprocess
import sys
from itertools import combinations

import pytest
from click.shell_completion import ShellComplete
from rich.console import Console
from rich.theme import Theme

from tests.support import ROOT, run
from twdissect.cli import main
from twdissect.engine.game import GAME_OF_DIALECT, note_codes, references
from twdissect.fields.foreign import fields_of
from twdissect.fields.registry import DEFAULT
from twdissect.outputs.explain.blocks import page_of
from twdissect.outputs.explain.catalogue import subjects
from twdissect.outputs.explain.layer_page import subject_page
from twdissect.outputs.theme import STYLES


def explain(*arguments, columns=100):
    return run("explain", *arguments, columns=columns).stdout


def squeezed(text):
    return re.sub(r"[ │]+", " ", text)


def assert_tidy(text, columns):
    for line in text.split("\n"):
        assert len(line) <= columns and line.isprintable() and line == line.rstrip(), line


@pytest.mark.parametrize(
    ("name", "dialect", "bits"),
    [
        ("header", "0.6.4", "ffff --aa aaaa aaaa nnnn nnnn \n"),
        ("header", "0.6.5", "ffff f-aa aaaa aaaa nnnn nnnn t × 32"),
        ("header", "0.7", "--ff ffaa aaaa aaaa nnnn nnnn t × 32"),
        ("header", "0.7", "...f .... compression"),
        ("header", "ddnet", "...f .... control"),
        ("header", "0.6.5", "only if the token flag"),
        ("chunk_header", "0.6.4", "rvss ssss qqQQ ssss QQqq qqqq"),
        ("chunk_header", "0.7", "rvss ssss qqss ssss qqqq qqqq"),
        ("cl_say", "0.7", "24 sent as 0011 0000"),
        ("cl_say", "0.7", "0 none, 1 all, 2 team, 3 whisper"),
        ("character", "0.7", "0x1 ground_jump: replaces sound 15"),
        ("sound_world", "0.6.4", "21 hook_attach_ground: 0.7 has the bit"),
        ("player_move", "metin2", "16 bytes"),
        ("player_move", "metin2", "12 time u32"),
        ("rcon_auth", "0.7", "masked"),
    ],
)
def test_a_page_says(name, dialect, bits):
    assert bits in squeezed(explain(name, "--as", dialect))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("laser_damage", "sv_tune_params.laser_damage game message 0.6.4, 0.6.5, ddnet\n"),
        ("laser_damage", "Removed, so player_collision"),
        ("gravity", "sv_tune_params.gravity game message all of Teeworlds\n"),
        ("triggered_events", "character.triggered_events snapshot item 0.7\n"),
        ("sv_chat.mode", "sv_chat.mode game message 0.7\n"),
        ("jump", "input.input.jump system message"),
        ("num_chunks", "header.num_chunks header all of Teeworlds\n"),
        ("chunk", "See also: chunk_header"),
        ("vid", "move.vid GC packet metin2, metin2-16\n"),
    ],
)
def test_a_field_leads_to_the_layers_that_have_it(name, words):
    text = explain(name, columns=80)
    assert words in squeezed(text)
    assert_tidy(text, 80)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("cl_say", "~ 17 24 cl_say renumbered\n - team\n + mode, target"),
        ("cl_say", "0 none, 1 all, 2 team, 3 whisper"),
        ("sv_motd", "The same id and fields in both."),
        ("sound_global", "- 18 · sound_global removed"),
        ("chunk_header", "rvss ssss qqQQ ssss QQqq qqqq"),
        ("laser_damage", "game message 0.6.4\n"),
    ],
)
def test_one_name_in_two_dialects(name, words):
    text = explain(name, "--diff", "0.6.4", "0.7", columns=80)
    assert words in squeezed(text)
    assert "ddnet" not in text and "0.6.5" not in text
    assert_tidy(text, 80)


def test_dialects_with_one_layout_are_drawn_once():
    text = explain("sv_kill_msg")
    assert text.count("┌") == 1
    assert "0.6.4, 0.6.5, ddnet 4 " in squeezed(text)
    assert "0.7 5 " in squeezed(text)
    assert "server → client" in text


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        ("24 --as 0.7", ["cl_say", "game_data_race"]),
        ("0x18 --as 0.6.4", ["cl_vote"]),
        ("0X07 --as metin2", ["player_move", "login_failure"]),
        ("clientver@ddnet.tw", ["client_version"]),
        ("8c001304-8461-3e47-8787-f672b3835bd4", ["client_version"]),
        ("gie3", ["request_info"]),
        ("SV_CHAT", ["sv_chat"]),
        ("no-reply", ["no-reply"]),
        ("NETMSG_INFO", ["info"]),
        ("NETMSG_SNAPSINGLE", ["snap_single"]),
        ("NETMSGTYPE_SV_KILLMSG", ["sv_kill_msg"]),
        ("CNetMsg_Sv_Chat", ["sv_chat"]),
        ("NETOBJTYPE_CHARACTER", ["character"]),
        ("NETEVENTTYPE_SOUNDWORLD", ["sound_world"]),
        ("NET_CTRLMSG_CONNECTACCEPT", ["connect_accept"]),
        ("HEADER_CG_LOGIN3", ["login3"]),
        ("HEADER_GC_CHAT", ["chat"]),
        ("unmapped", ["unmapped"]),
        ("unknown", ["unknown", "unknown"]),
        ("extra", ["extra"]),
    ],
)
def test_the_ways_to_name_something(arguments, names):
    assert re.findall(r"^(\S+)  (?!names)", explain(*arguments.split()), re.MULTILINE) == names


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["sv_caht"], "did you mean sv_chat?"),
        (["chunk_h"], "chunk_header"),
        (["sv_chat.mod"], "did you mean sv_chat.mode"),
        (["gravty"], "did you mean gravity?"),
        (["HEADER_CG_MOVE"], "player_move"),
        (["NETMSG_CLIENTVER"], "client_version"),
        (["laser_damage", "--as", "0.7"], "it is in 0.6.4, 0.6.5, ddnet"),
        (["login3", "--diff", "0.6.4", "0.7"], 'neither 0.6.4 nor 0.7 has "login3"; it is in metin2'),
        (["999"], "lists all"),
        ([""], "lists all"),
        (["\x1b[2J[/b]"], r"\x1b"),
        (["9" * 5000], "lists all"),
        (["sound_global", "--as", "0.7"], "it is in 0.6.4, 0.6.5, ddnet"),
        (["trailing_token", "--as", "0.7"], "it is in ddnet"),
        (["--diff", "0.7", "0.8"], "0.8"),
        (["--as", "0.7", "--diff", "0.7", "ddnet"], "takes no --as"),
    ],
)
def test_a_miss_gets_one_line(arguments, advice):
    result = run("explain", *arguments, exit_code=2)
    assert advice in result.stderr
    assert result.stderr[:-1].isprintable()
    assert not result.stdout


@pytest.mark.parametrize("columns", [60, 80, 120])
def test_the_index_lists_every_layer(columns):
    text = explain(columns=columns)
    assert {entry.layer.wire_name for entry in DEFAULT.entries()} | set(note_codes()) <= set(
        re.split(r"[\s,]+", text)
    )
    assert "7 0x07 16 player_move" in squeezed(text)
    assert "17 24 17 cl_say server" in squeezed(text)
    assert_tidy(text, columns)


def test_every_page_fits_80_columns_and_names_every_field():
    for subject in (
        each for reference in references().values() for each in subjects(reference, reference.dialects)
    ):
        console = Console(file=io.StringIO(), width=80, theme=Theme(STYLES), color_system=None)
        console.print(page_of(subject_page(subject, list(GAME_OF_DIALECT), 80)))
        text = console.file.getvalue()
        assert_tidy(text, 80)
        for field in (field for entry in subject.entries for field in fields_of(entry.layer)):
            assert re.search(rf"^[ \d]+{field.label}  ", text, re.MULTILINE), (subject.name, field.label)


def test_the_diff_has_each_known_difference():
    text = squeezed(explain("--diff", "0.6.4", "0.7", columns=300))
    for expected in (
        "padded with zeros to 512 bytes",
        "at the end of every header, with no flag",
        "connless, compression, resend, control",
        "wrongly reads them as the top of the ack",
        "bits 7 and 6 overlap",
        "rvss ssss qqQQ ssss QQqq qqqq rvss ssss qqss ssss qqqq qqqq",
        "sv_tune_params - laser_damage\n + jetpack_strength",
        "ground_elasticity_y (DDNet's)\n ~ player_collision: field 32 → 31",
        "- 18 · sound_global removed",
        "15 player_jump ground_jump",
        "21 hook_attach_ground hook_attach_ground",
        "22 hook_attach_player hook_attach_player",
        "23 hook_noattach hook_hit_nohook",
        "+ triggered_events",
        "~ 17 24 cl_say renumbered\n - team\n + mode, target",
        "+ · 5 token added",
    ):
        assert expected in text
    assert "sv_motd" not in text


def test_the_diff_leaves_out_what_both_share():
    text = explain("--diff", "0.6.4", "ddnet")
    assert "Security token" in text
    assert "chunk_header · the same in both" in text and "message_id" not in text
    assert "jetpack_strength" in text
    assert not any(each in text for each in ("laser_damage", "Reflection", "Flag order", " sound_global"))


@pytest.mark.parametrize("pair", [*combinations(list(GAME_OF_DIALECT)[1:5], 2), ("0.7", "0.7")], ids="-".join)
def test_any_two_dialects_can_be_compared(pair):
    text = explain("--diff", *pair, columns=80)
    assert ("added\n" in text) == (pair[0] != pair[1])
    assert_tidy(text, 80)


def test_a_narrow_terminal_gets_one_side_under_the_other():
    text = explain("--diff", "0.6.4", "0.7", columns=60)
    assert "\n  0  f... ....            compression\n" in text
    assert_tidy(text, 60)


def test_colour_adds_nothing_but_colour():
    coloured = explain("chunk_header", "--color", "always")
    assert coloured != re.sub(r"\x1b\[[\d;]*m", "", coloured) == explain("chunk_header")


@pytest.mark.parametrize("code", note_codes())
def test_every_note_is_explained(code):
    page = " ".join(explain(code).split())
    assert note_codes()[code].meaning in page and note_codes()[code].advice in page


def test_a_loaded_layer_is_explained():
    result = run("explain", "buy@shop.example.org", "--load", ROOT / "docs/examples/teeworlds_mod.py")
    assert "0 shield, 1 jetpack, 2 hat" in result.stdout
    assert "nothing has" in run("explain", "buy@shop.example.org", exit_code=2).stderr


def test_names_complete():
    def complete(*words):
        return [
            each.value for each in ShellComplete(main, {}, "", "").get_completions([*words[:-1]], words[-1])
        ]

    assert complete("explain", "sound_") == ["sound_global", "sound_world"]
    assert complete("explain", "--as", "0.7", "sound_") == ["sound_world"]
    assert complete("explain", "chunk") == ["chunk", "chunk-stuck", "chunk_header"]


def test_the_help_fits_a_screen_and_its_examples_run():
    text = explain("--help")
    assert len(text.splitlines()) <= 24
    examples = text.partition("Examples:\n")[2].splitlines()
    assert examples
    for example in examples:
        assert explain(*shlex.split(example)[2:])


def test_the_command_imports_neither_scapy_nor_rich():
    code = "import sys, twdissect.cli.explain; sys.exit(bool({'scapy', 'rich'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    ("name", "dialect"), [("sv_chat", "0.7"), ("pickup", "0.6.4"), ("header", "ddnet"), ("login3", "metin2")]
)
def test_the_python_class_can_be_imported_as_it_is_given(name, dialect):
    path = re.search(r"In Python:  (twdissect\.layers\.\S+)", explain(name, "--as", dialect))[1]
    assert pkgutil.resolve_name(path).wire_name.startswith(name)
