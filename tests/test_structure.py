"""The rules that keep the package easy to find one's way in, checked on its source."""

import ast
from collections import defaultdict
from functools import cache
from graphlib import CycleError, TopologicalSorter

from tests.support import ROOT

GAMES = {"teeworlds", "metin2"}
# A part of the package imports only from its own line, and from the lines above it.
ORDER = [
    {"common"},
    {"fields"},
    {"model"},
    {"capture"},
    {"redact"},
    {"engine", "cpp"},
    GAMES,
    {"games"},
    {"layers", "mods"},
    {"filter"},
    {"outputs"},
    {"browser", "wireshark"},
    {"api"},
    {"__init__"},
    {"cli"},
    {"__main__"},
]
RANKS = {part: rank for rank, parts in enumerate(ORDER) for part in parts}


@cache
def modules(package):
    """Each module's syntax tree, by its dotted name. A package's own module ends in `.__init__`."""
    paths = sorted(
        path for path in (ROOT / package).rglob("*.py") if "data" not in path.relative_to(ROOT).parts
    )
    return {
        ".".join(path.relative_to(ROOT).with_suffix("").parts): ast.parse(path.read_bytes()) for path in paths
    }


@cache
def imports(package):
    """What each module imports of its own package, also inside functions and under TYPE_CHECKING."""
    known = modules(package)

    def resolve(*names):
        return next((each for name in names for each in (name, f"{name}.__init__") if each in known), None)

    found = defaultdict(set)
    for name, tree in known.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                found[name].update(resolve(alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{name} has a relative import"
                found[name].update(
                    resolve(f"{node.module}.{alias.name}", node.module) for alias in node.names
                )
    return [(name, target) for name, targets in found.items() for target in sorted(targets - {None, name})]


def part_of(module):
    """The folder at the top, but each game counts as a part of its own."""
    _, part, *below = module.split(".")
    return below[0] if part == "games" and below[0] in GAMES else part


def circle_in(edges):
    graph = defaultdict(set)
    for importer, imported in edges:
        graph[imported].add(importer)
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return " imports ".join(reversed(error.args[1]))
    return None


def test_a_circle_is_found():
    assert circle_in([("a", "b"), ("b", "c"), ("a", "c")]) is None
    assert circle_in([("a", "b"), ("b", "a")]) in ("a imports b imports a", "b imports a imports b")


def test_every_part_has_its_place_in_the_order():
    assert {part_of(name) for name in modules("twdissect")} - RANKS.keys() == set()


def test_imports_run_one_way():
    upward = [(a, b) for a, b in imports("twdissect") if RANKS[part_of(a)] < RANKS[part_of(b)]]
    assert upward == []


def test_only_the_list_of_games_and_the_public_layers_import_a_game():
    allowed = {"twdissect.games.__init__", "twdissect.layers"}
    into_games = [(a, b) for a, b in imports("twdissect") if part_of(b) in GAMES]
    assert into_games
    assert [(a, b) for a, b in into_games if a not in allowed and part_of(a) != part_of(b)] == []


def test_no_modules_import_each_other_in_a_circle():
    assert circle_in(imports("twdissect")) is None


def siblings(importer, imported):
    """The two files or folders of one folder that hold these modules."""
    ours, theirs = importer.split("."), imported.split(".")
    depth = next(depth for depth, (a, b) in enumerate(zip(ours, theirs, strict=False), 1) if a != b)
    return ".".join(ours[:depth]), ".".join(theirs[:depth])


def test_no_packages_import_each_other_in_a_circle():
    assert circle_in(siblings(*edge) for edge in imports("twdissect")) is None


def test_a_class_name_has_one_meaning():
    """Layers aside, which have the game's names."""
    homes = defaultdict(list)
    for name, tree in modules("twdissect").items():
        if "layers" not in name.split("."):
            for node in tree.body:
                if isinstance(node, ast.ClassDef):
                    homes[node.name.lstrip("_")].append(name)
    assert {name: found for name, found in homes.items() if len(found) > 1} == {}


def test_every_module_says_what_it_does():
    assert [name for name, tree in modules("twdissect").items() if not ast.get_docstring(tree)] == []


def test_tests_import_only_support_modules():
    assert [(a, b) for a, b in imports("tests") if part_of(b) != "support"] == []
