"""Made-up C++ source of Metin2 forks."""

import shutil

from tests.support import ROOT
from tests.support.metin2 import C, S
from twdissect.fields.composites import fixed_size
from twdissect.games.metin2.source.fork import Fork

EXAMPLE = ROOT / "docs" / "examples" / "fork"
SERVER, CLIENT = EXAMPLE / "server", EXAMPLE / "client"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def copy_of(source, tmp_path):
    return shutil.copytree(source, tmp_path / source.name)


def server_with(tmp_path, members="", before="", **others):
    """A server whose one packet of its own, GC 230, has these members. They stand in line 5."""
    text = (
        "enum { HEADER_GC_PHASE = 253, HEADER_GC_NEWS = 230 };\n#pragma pack(1)\n"
        f"struct TPacketGCPhase {{ BYTE header, phase; }};\n{before}\n"
        f"struct TPacketGCNews {{ BYTE header; {members} }};\n"
    )
    sender = "void Send() { TPacketGCNews p; p.header = HEADER_GC_NEWS; }"
    files = {f"game/{name}.h": content for name, content in others.items()}
    return write(tmp_path / "server", {"game/packet.h": text, "game/char.cpp": sender, **files})


def sizes(*folders, defines=()):
    layers = (each.layer for each in Fork(folders, defines).packets if each.layer)
    return {layer.wire_name: fixed_size(layer) for layer in layers}


def traffic_log(path, turns):
    ways = {C: "10.0.0.1:50000 > 10.0.0.2:13001", S: "10.0.0.2:13001 > 10.0.0.1:50000"}
    path.write_text("".join(f"1 tcp {ways[side]} {bytes(data).hex()}\n" for side, data in turns))
    return path
