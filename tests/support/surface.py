"""What a release offers to programs, as plain data: python tests/support/surface.py > surface.json

It imports only what every release has, so that it can record the one that is promised.
"""

import inspect
import json
from collections import defaultdict
from pathlib import Path

import click
from click.testing import CliRunner

import twdissect
from twdissect import layers
from twdissect.cli import main

CAPTURES = Path(__file__).parents[2] / "captures"
SAMPLES = [  # by time, the one order in which every release reads them
    "metin2_fork",
    "full_075",
    "wrongpw_065",
    "loss_ddnet",
    "token_padding_075",
    "serverinfo_ddnet",
    "metin2_xtea_session",
    "join_bugs_075",
]
GROUPS = ["v06", "v07", "ddnet", "cg", "gc", "gg", "gd", "dg", "cg16", "gc16"]


def printed(*arguments):
    result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result.stdout


def options(command=main, path="twdissect"):
    for parameter in command.params:
        if isinstance(parameter, click.Option):
            takes = "" if parameter.is_flag else " VALUE"
            yield from (f"{path} {name}{takes}" for name in parameter.opts)
    for name, each in getattr(command, "commands", {}).items():
        yield f"{path} {name}"
        yield from options(each, f"{path} {name}")


def keys(value, path):
    """Each key's path and its JSON type. A message or an item goes by its name."""
    if isinstance(value, dict):
        if "name" in value and "fields" in value:
            path += f"({value['name']})"
        for key, each in value.items():
            yield from keys(each, f"{path}.{key}")
    elif isinstance(value, list):
        yield f"{path}: list"
        for each in value:
            yield from keys(each, path)
    elif value is not None:
        yield f"{path}: {'number' if type(value) in (int, float) else type(value).__name__}"


def python_names():
    for name in twdissect.__all__:
        yield name
        if inspect.isfunction(function := getattr(twdissect, name)):
            for place, each in enumerate(inspect.signature(function).parameters.values()):
                yield f"{name}({each.name}{'' if each.kind is each.KEYWORD_ONLY else f' at {place}'})"
    yield from (f"layers.{name}" for name in layers.__all__)


def public_layers():
    for group in GROUPS:
        for name, layer in vars(getattr(layers, group)).items():
            if inspect.isclass(layer) and issubclass(layer, layers.Layer):
                yield f"{group}.{name}", layer


def value_names():
    """The names of enum values and flags with their numbers, gathered by the name of their field."""
    found = defaultdict(set)
    for _, layer in public_layers():
        for field in layer.fields_desc:
            for number, name in getattr(getattr(field, "value_format", None), "names", {}).items():
                found[field.name].add((number, name))
    return {field: " ".join(f"{number}={name}" for number, name in sorted(found[field])) for field in found}


def surface():
    paths = [CAPTURES / f"{name}.pcap" for name in SAMPLES]
    packets = map(json.loads, printed("read", "--json", "-x", *paths).split("\n")[:-1])
    lagging = CAPTURES / "lag_ddnet.pcap.zst"
    reports = [json.loads(printed("stats", "--json", *files)) for files in (paths, [lagging])]
    return {
        "options": sorted(options()),
        "python": sorted(python_names()),
        "packet keys": sorted({key for packet in packets for key in keys(packet, "")}),
        "stats keys": sorted({key for report in reports for key in keys(report, "")}),
        "columns": {
            what: printed("export", what, CAPTURES / "full_075.pcap").splitlines()[0]
            for what in ("chat", "positions")
        },
        "layers": {
            name: " ".join([f"{layer.wire_name}:", *(field.name for field in layer.fields_desc)])
            for name, layer in public_layers()
        },
        "values": value_names(),
    }


if __name__ == "__main__":
    print(json.dumps(surface(), indent=0, ensure_ascii=False))
