"""Says by which name Python code reaches a layer, to build a packet with it or to replace it."""

from collections.abc import Iterable
from types import ModuleType, SimpleNamespace

from rich.text import Text

from twdissect.fields.foreign import fields_of
from twdissect.fields.layer import Layer
from twdissect.outputs.blocks import faint
from twdissect.outputs.explain.blocks import by_value


def python_classes(layouts: Iterable[tuple[str, type[Layer]]]) -> Text:
    """Each class once, with its dialects where there are several classes."""
    classes = by_value(layouts)
    lines = [
        Text.assemble(_name(layer), faint(f"  {dialects}" if len(classes) > 1 else ""))
        for dialects, layer in classes
    ]
    renamed = {
        field.name: None for _, layer in classes for field in fields_of(layer) if field.name.endswith("_")
    }
    if renamed:
        lines.append(faint(f"with {', '.join(renamed)}, since Scapy uses the plain name itself"))
    return Text("\n").join(lines)


def _name(layer: type[Layer]) -> str:
    from twdissect import layers  # only these pages need it, and it binds the layers to Scapy

    public = {name: getattr(layers, name) for name in layers.__all__}
    for group, members in public.items():
        if isinstance(members, SimpleNamespace | ModuleType) and vars(members).get(layer.__name__) is layer:
            return f"twdissect.layers.{group}.{layer.__name__}"
    if public.get(layer.__name__) is layer:
        return f"twdissect.layers.{layer.__name__}"
    if layer.__module__ == Layer.__module__:  # no `class` statement declares it
        return f"{layer.__name__}, made as the program runs"
    is_built_in = layer.__module__.startswith("twdissect.")
    return f"{layer.__module__}.{layer.__qualname__}" if is_built_in else f"{layer.__name__}, your own"
