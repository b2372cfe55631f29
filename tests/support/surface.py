"""What a release offers to programs, as plain data: python tests/support/surface.py > surface.json

It uses only public names, so that it runs on an earlier release too.
"""

import inspect
import json
from pathlib import Path

import click
from click.testing import CliRunner

import twdissect
from twdissect import layers
from twdissect.cli import main

CAPTURES = Path(__file__).parents[2] / "captures"
SAMPLES = [
    "full_075",
    "loss_ddnet",
    "serverinfo_ddnet",
    "token_padding_075",
    "wrongpw_065",
    "metin2_xtea_session",
]
GROUPS = ["v06", "v07", "ddnet", "cg", "gc", "gg", "gd", "dg"]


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


def layer_fields():
    for group in GROUPS:
        for name, layer in vars(getattr(layers, group)).items():
            if inspect.isclass(layer) and issubclass(layer, layers.Layer):
                yield f"{group}.{name}", [field.name for field in layer.fields_desc]


def surface():
    paths = [CAPTURES / f"{name}.pcap" for name in SAMPLES]
    packets = map(json.loads, printed("read", "--json", "-x", *paths).split("\n")[:-1])
    return {
        "options": sorted(options()),
        "python": sorted(python_names()),
        "packet keys": sorted({key for packet in packets for key in keys(packet, "")}),
        "stats keys": sorted(set(keys(json.loads(printed("stats", "--json", *paths)), ""))),
        "columns": {
            what: printed("export", what, paths[0]).splitlines()[0] for what in ("chat", "positions")
        },
        "layers": {name: " ".join(fields) for name, fields in layer_fields()},
    }


if __name__ == "__main__":
    print(json.dumps(surface(), indent=0, ensure_ascii=False))
