"""What the command line shows, for Python programs. Nothing is printed."""

import io
import os
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypedDict, Unpack

import msgspec

import twdissect.games  # noqa: F401  (adds the games)
from twdissect.capture.files import Source, in_time_order, read_files
from twdissect.capture.records import BarePayload, CaptureCounters
from twdissect.common.errors import CaptureError
from twdissect.engine.game import GAME_OF_DIALECT, checked_key
from twdissect.engine.pipeline import Pipeline
from twdissect.fields.registry import DEFAULT, Registry
from twdissect.model.records import Packet
from twdissect.model.settings import Settings, checked_encoding, checked_ports
from twdissect.mods import load_mods, read_source
from twdissect.outputs.json import packet_object

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


class Options(TypedDict, total=False):
    dialect: str | None  # --as
    ports: int | Iterable[int]
    encoding: str
    key: str | bytes | None
    show_secrets: bool
    full_snapshots: bool
    headers: Paths
    defines: Iterable[str]
    names: Paths


class ReadOptions(Options, total=False):
    filter: str | None  # -Y


def read(source: Source | Iterable[Source], **options: Unpack[ReadOptions]) -> Iterator[Packet]:
    """The game packets of a capture, given by its path or as an open binary file, or of a list of those.

    A file that cannot be read, or is cut short, raises `CaptureError` after its last whole packet.
    What the command line warns of, such as a traffic log's bad line, goes to Python's `warnings`.
    """
    expression = options.pop("filter", None)
    sources, counters = _sources(source), CaptureCounters(warnings.warn)
    return _pipeline(_settings(options), counters, expression).packets(read_files(sources, counters))


def stats(source: Source | Iterable[Source], **options: Unpack[ReadOptions]) -> dict[str, Any]:
    """The report that `stats --json` prints. The arguments are those of `read`."""
    from twdissect.outputs.stats.counter import StatsCounter
    from twdissect.outputs.stats.output import StatsOutput

    expression = options.pop("filter", None)
    sources, counters, counter = _sources(source), CaptureCounters(warnings.warn), StatsCounter(expression)
    _pipeline(_settings(options), counters, expression).run(
        read_files(sources, counters), [StatsOutput(counter)]
    )
    report: dict[str, Any] = msgspec.json.decode("".join(counter.report(counters).json_pieces()))
    return report


def decode(data: bytes, **options: Unpack[Options]) -> Packet:
    """One UDP or TCP payload. It raises `CaptureError` if no game fits the bytes."""
    if not isinstance(data, bytes | bytearray | memoryview):
        raise TypeError(f"decode takes bytes, not {type(data).__name__}; for hex, use bytes.fromhex")
    for packet in Pipeline(_settings(options), CaptureCounters()).packets([BarePayload(bytes(data))]):
        return packet
    raise CaptureError(f"no game fits these {len(data)} bytes; `dialect` names one")


def as_dict(packet: Packet) -> dict[str, Any]:
    """The packet as `--json` prints it."""
    shown: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(packet_object(packet)))
    return shown


def _sources(given: Any) -> list[Source]:
    is_one = isinstance(given, str | bytes) or hasattr(given, "read") or not isinstance(given, Iterable)
    sources = [given] if is_one else list(given)
    for each in sources:
        if isinstance(each, io.TextIOBase) or not (
            isinstance(each, str | os.PathLike) or hasattr(each, "read")
        ):
            raise TypeError(f'read takes a path or a file opened with "rb", not {type(each).__name__}')
    if not sources:
        raise ValueError("the list of captures is empty")
    return in_time_order(sources)


def _pipeline(settings: Settings, counters: CaptureCounters, expression: str | None) -> Pipeline:
    if expression is None:
        return Pipeline(settings, counters)
    from twdissect.fields.field import DisplayOptions
    from twdissect.filter import compile_filter

    display = DisplayOptions(settings.encoding, settings.show_secrets)
    return Pipeline(settings, counters, compile_filter(expression, settings.registry, display))


def _settings(options: Options) -> Settings:
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"there is no option {min(unknown)!r}, only {', '.join(Options.__annotations__)}")
    dialect, key = options.get("dialect"), options.get("key")
    if dialect not in (None, *GAME_OF_DIALECT):
        raise ValueError(f"{dialect!r} is none of {', '.join(GAME_OF_DIALECT)}")
    encoding = checked_encoding(options.get("encoding", Settings().encoding))
    return Settings(
        dialect,
        checked_ports(options.get("ports", ())),
        encoding,
        None if key is None else checked_key(key),
        options.get("show_secrets", False),
        options.get("full_snapshots", False),
        registry=_registry(options, encoding),
    )


def _registry(options: Options, encoding: str) -> Registry:
    folders, names = _paths(options.get("headers")), _paths(options.get("names"))
    defines = options.get("defines", ())
    if defines and not folders:
        raise ValueError("`defines` is for the C++ source that `headers` names")
    if not (folders or names):
        return DEFAULT
    source = read_source(folders, [defines] if isinstance(defines, str) else [*defines]) if folders else None
    mods = load_mods(source, (), names, encoding)
    for warning in mods.warnings:
        warnings.warn(warning, stacklevel=4)
    return mods.registry


def _paths(given: Paths | None) -> list[Path]:
    given = given or ()
    return [Path(given)] if isinstance(given, str | os.PathLike) else [*map(Path, given)]
