"""What `explain` says that fields and terms mean. Units come from the games' sources."""

import re
from typing import get_args

import pytest

from tests.support import run
from twdissect.engine.findings import CAUSE_MEANINGS, Cause
from twdissect.fields.composites import Nested, innermost
from twdissect.fields.registry import DEFAULT
from twdissect.fields.value_formats import BOOLEAN, Flags, Names
from twdissect.outputs.explain.catalogue import Catalogue, shared_meanings
from twdissect.outputs.explain.field_table import placed_fields

CATALOGUE = Catalogue.of(DEFAULT)
JOIN_AND_PLAY = """
    header chunk_header message_id trailing_token connless_header token connect connect_accept close info
    map_change map_details map_data request_map_data capabilities client_version cl_start_info sv_motd
    sv_tune_params sv_client_info sv_game_info sv_server_settings server_info input input_timing snap
    snap_single character ddnet_character projectile player_info handshake key_agreement key_challenge
    key_response key_complete login2 login3 auth_success login_success4 player_select main_character
    main_character4 warp character_add move player_move point_change item_set chat
"""


def explain(*arguments, columns=100):
    return run("explain", *arguments, columns=columns).stdout


def prose(*arguments):
    return " ".join(explain(*arguments, columns=200).split())


def layers(reference):
    yield from ((name, layer) for name, each in reference.headers.items() for layer in each.layers.values())
    yield from ((entry.layer.wire_name, entry.layer) for entry in reference.entries())


def leaves(layer, shared):
    for each in placed_fields(layer, shared=shared):
        inner = innermost(each.field)
        yield from leaves(inner.layer, shared) if isinstance(inner, Nested) else [(layer, each)]


def unexplained(layer, shared):
    """The fields that have neither a meaning nor named values."""
    for _, each in leaves(layer, shared):
        values = getattr(innermost(each.field), "value_format", None)
        if not (each.explanation or isinstance(values, Names | Flags) or values is BOOLEAN):
            yield each.field.label


def test_the_join_the_login_and_ordinary_play_are_explained():
    found = {
        (name, layer): list(unexplained(layer, shared_meanings(reference, name)))
        for reference in CATALOGUE.references.values()
        for name, layer in layers(reference)
        if name in JOIN_AND_PLAY.split() and layer.wire_kind not in ("GD", "DG", "GG", "demo")
    }
    assert {name for name, _ in found} == set(JOIN_AND_PLAY.split())
    assert not {key: labels for key, labels in found.items() if labels}


def test_every_shared_meaning_is_of_a_field_that_exists():
    for reference in CATALOGUE.references.values():
        known = set()
        for owner, each in (leaf for _, layer in layers(reference) for leaf in leaves(layer, {})):
            label = each.field.label
            known |= {label, f"{owner.wire_name}.{label}"}
            if isinstance(values := getattr(each.field, "value_format", None), Flags):
                known |= {f"{label}.{flag}" for flag in values.names.values()}
        names = " ".join(reference.field_meanings).split()
        assert set(names) - known == set()
        assert len(names) == len(set(names))


@pytest.mark.parametrize("dialect", ["0.6.4", "0.7"])
def test_all_22_fields_of_a_character_have_words(dialect):
    assert len(re.findall(r"(?m)^  [a-z_]+ +packed int +[-\w]", explain("character", "--as", dialect))) == 22


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("character", "vel_x packed int velocity, in 1/256 units per tick"),
        ("ddrace_projectile", "x packed int in 1/100 units"),
        ("cl_show_distance", "x packed int the width and height of the view"),
        ("header", "compression the rest is Huffman-coded"),
        ("move", "rot u8 where it faces, in steps of 5 degrees"),
        ("time_left", "milliseconds to spare; below 0, the input came late input_timing.time_left"),
        ("snapshot", "snapshot term · Teeworlds All that one client sees"),
        ("VNUM", "vnum term · Metin2"),
        ("join-stalled", "stopped short of the game"),
    ],
)
def test_a_page_gives_the_meaning(name, words):
    assert words in prose(name)


def test_every_term_and_cause_is_defined_and_listed():
    assert tuple(CAUSE_MEANINGS) == get_args(Cause)
    listed = re.split(r"[\s,]+", explain().partition("\nTerms")[2])
    for words in (*CATALOGUE.terms().values(), CAUSE_MEANINGS):
        assert set(words) <= set(listed)


def test_a_mods_field_means_only_what_the_mod_says(tmp_path):
    (mod := tmp_path / "mod.py").write_text(
        "from twdissect.layers import *\n"
        "class SvDice(GameMessage, id=60):\n"
        "    fields_desc = [PackedInt('x'), PackedInt('eyes').means('[b]1 to 6\\x1b')]\n"
    )
    page = prose("sv_dice", "--load", mod)
    assert r"x packed int eyes packed int [b]1 to 6\x1b" in page
