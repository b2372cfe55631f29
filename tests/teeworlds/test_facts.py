"""Rules record facts, and each kind of fact has its words."""

import ast
import pickle
from pathlib import Path

from tests.support.teeworlds import Game
from twdissect.games import teeworlds
from twdissect.games.teeworlds.wording.notes import WORDS
from twdissect.layers import Control, v07


def kinds_in(node):
    """Those that a call of `record` or of `Fact`, or a variable `kind`, spells out."""
    if isinstance(node, ast.Call) and ast.unparse(node.func).endswith((".record", "Fact")):
        chosen = [node.args[0]]
    elif isinstance(node, ast.Call) and ast.unparse(node.func) in (
        "self._stall",
        "self._refute",
        "self._record_no_reply",
    ):
        chosen = node.args
    elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "kind":
        chosen = [node.value]
    else:
        return []
    branches = [[each.body, each.orelse] if isinstance(each, ast.IfExp) else [each] for each in chosen]
    return [each.value for branch in branches for each in branch if isinstance(each, ast.Constant)]


def test_each_kind_of_fact_is_recorded_and_worded():
    folder = Path(teeworlds.__file__).parent
    paths = [folder / "flow.py", *folder.glob("parse/*.py"), *folder.glob("s[en]*/*.py")]
    nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))]
    recorded = {kind for node in nodes for kind in kinds_in(node)}
    assert recorded == {kind for kinds in WORDS.values() for kind in kinds}


def test_a_fact_has_its_frame_and_no_text_from_the_wire():
    game = Game("0.7").enter()
    packet = game.client(game.chunk(v07.ClSay(message="/login swordfish"))).last()
    (fact,) = packet.facts
    assert (fact.kind, fact.frame, fact.direction, fact.name) == (
        "not-vital",
        packet.frame,
        "to_server",
        "cl_say",
    )
    assert b"swordfish" not in pickle.dumps(fact)


def test_an_ack_counts_that_comes_with_nothing_but_an_input():
    game = Game("0.7").enter()
    game.client(game.chunk(v07.Input(ack_snapshot=100))).server(v07.SvMotd()).server(v07.SvMotd())
    game.client(game.chunk(v07.Input(ack_snapshot=100)), ack=4)
    game.server(Control() / v07.Close(reason="Too weak connection (not acked for 10 seconds)"))
    assert game.verdict().ending.endswith("ack stayed at 4, and the vital chunks had reached 5.")
