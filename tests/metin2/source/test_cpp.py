"""Reading C++: the sizes of structs, what cannot be sized, and what is refused."""

import re
import subprocess

import pytest

from tests.support import needs
from tests.support.metin2_source import SERVER, copy_of, server_with, sizes, write
from twdissect.common.user_files import LoadError
from twdissect.games.metin2.source.fork import Fork

LAYOUTS = [
    ("", "long a; time_t b; long long c; bool d; float e; double f;", 30),
    ("enum { A = 2, B, C = (B << 2) + 1 };", "WORD a[C], b;", 29),
    ("#define TWICE(x) (2 * (x))", "char a[TWICE(3)][2];", 13),
    ("const int N = 3; constexpr int M = N * 2;", "BYTE a[M];", 7),
    ("namespace Pet { enum { N = 5 }; }", "BYTE a[Pet::N];", 6),
    ("struct Data { enum { N = 4 }; };", "BYTE a[Data::N];", 5),
    ("enum class Mood : WORD { SAD }; enum Plain { ONE };", "Mood a; Plain b;", 7),
    ("typedef struct S { WORD a; BYTE b; } T; using Id = DWORD;", "T a[2]; Id b; char c[sizeof(T)];", 14),
    ("", "union { DWORD a; BYTE b[6]; } u;", 7),
    ("", "WORD a; TPacketGCNews() : header(1) {} int f() const { return 1; } static int n;", 3),
    ("struct Base { WORD a; }; struct More : Base { BYTE b; };", "More a;", 4),
    ("#pragma pack()", "DWORD a; BYTE b; long long c; BYTE d;", 24),
    ("#pragma pack(push, 2)", "DWORD a; BYTE b;", 8),
    ("#define LEVEL 3", "\n#if LEVEL > 2 && !defined(OLD)\nDWORD a;\n#else\nBYTE a;\n#endif\n", 5),
    ("#define SAME(x) x\n#define OWN SAME(OWN)\nenum { OWN = 2 };", "BYTE a[OWN], b[SAME(SAME(3))];", 6),
    ("", "\n#if 1'000 > 0x1'0 && true && !__has_include(<no/such.h>)\nBYTE a[1'0];\n#endif\n", 11),
    ('_Pragma("pack(push, 2)")', "DWORD a;", 6),
    ("#if 0\n#pragma pack(4)\n#endif", "DWORD a;", 5),
]
C_TYPES = (
    "typedef unsigned char BYTE; typedef unsigned short WORD; typedef unsigned DWORD; typedef long time_t;"
)


@pytest.mark.parametrize(("before", "members", "size"), LAYOUTS)
def test_a_structs_size(tmp_path, before, members, size):
    assert sizes(server_with(tmp_path, members, before))["news"] == size


@pytest.mark.parametrize(
    "before",
    [
        "__pragma(pack(push, 1)) struct Inner { BYTE a; DWORD b; }; __pragma(pack(pop))",
        "#define PACKED(x) __pragma(pack(push, 1)) x __pragma(pack(pop))\n"
        "PACKED(struct Inner { BYTE a; DWORD b; };)",
        "#include <pshpack1.h>\nstruct Inner { BYTE a; DWORD b; };\n#include <poppack.h>",
    ],
)
def test_visual_cpps_ways_to_pack(tmp_path, before):
    assert sizes(server_with(tmp_path, "Inner a; DWORD b;", f"#pragma pack()\n{before}"))["news"] == 12


@needs("g++")
def test_a_compiler_gives_those_sizes(tmp_path):
    def compiled(source):
        command = ["g++", "-m32", "-fsyntax-only", "-xc++", "-"]
        return subprocess.run(command, input=source, text=True, capture_output=True)

    if compiled("").returncode:
        pytest.skip("needs a g++ that takes -m32")
    source = C_TYPES
    for number, (before, members, size) in enumerate(LAYOUTS):
        text = (server_with(tmp_path, members, before) / "game" / "packet.h").read_text()
        source += f"namespace n{number} {{\n{text}static_assert(sizeof(TPacketGCNews) == {size});\n}}\n"
    done = compiled(source)
    assert done.returncode == 0, done.stderr


def test_a_build_for_64_bits_and_a_defined_value(tmp_path):
    assert sizes(server_with(tmp_path, "long a[N];"), defines=["__LP64__", "N=3"])["news"] == 25


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ("TMissing a;", "the type TMissing is not defined"),
        ("char a[MISSING];", "MISSING is not defined"),
        ("std::vector<int> a;", "has no fixed layout"),
        ("int a : 3;", "bit-fields"),
        ("char * a;", "is a pointer"),
        ("virtual void f();", "virtual functions"),
        ("char a[-1];", "has -1 elements"),
        ("char a[1 / 0];", ""),
        ("TPacketGCNews a;", ""),
    ],
)
def test_what_cannot_be_sized_has_its_file_line_and_cause(tmp_path, members, cause):
    fork = Fork([server_with(tmp_path, members)])
    ((place, said),) = fork.problems
    assert (str(place), cause in said, fork.changed) == (f"{tmp_path}/server/game/packet.h:5", True, [])


DOUBLING = "#define M0 x\n" + "".join(f"#define M{n + 1} M{n} M{n}\n" for n in range(40))
NESTING = "struct S0 { BYTE a; };" + "".join(f"struct S{n + 1} {{ S{n} a, b; }};" for n in range(14))


@pytest.mark.parametrize(
    ("members", "before", "others", "cause"),
    [
        ("", '#include "a.h"', {"a": '#include "b.h"', "b": '#include "a.h"'}, "includes loop"),
        ("M40", DOUBLING, {}, "expand to over"),
        ("F(F(F(F(F(F(F(F(x))))))))", "#define F(x) x x x x x x x x x x", {}, "expand to over"),
        ("char a[2000000000];", "", {}, "over 1 MB"),
        ("char a[60000][60000];", "", {}, "over 1 MB"),
        ("S14 a;", NESTING, {}, "a struct has over"),
        ("", "#if 1 << 99999999999\n#endif", {}, "cannot be worked out"),
        ("", "#ifdef X", {}, "Unterminated"),
        ("{", "", {}, "braces do not balance"),
        ("", "#error no locale", {}, "#error no locale"),
        ("", '#include "../../outside.h"', {}, "outside the folder"),
    ],
)
def test_what_is_refused(tmp_path, members, before, others, cause):
    write(tmp_path, {"outside.h": "#error was read"})
    with pytest.raises(LoadError, match=cause):
        Fork([server_with(tmp_path, members, before, **others)])


@pytest.mark.parametrize(
    ("limit", "value", "members", "before", "cause"),
    [
        ("cpp.preprocessor.MAX_PARSED_TOKENS", 500, "", ";" * 500, "headers have over 500 tokens"),
        ("cpp.preprocessor.MAX_MACRO_TOKENS", 500, "", "#define A\nA" + ";" * 500, "expand to over 500"),
        ("cpp.preprocessor.MAX_MACRO_TOKENS", 500, "", "#define A\nA\n" + ";\n" * 500, "expand to over 500"),
        ("cpp.structs.MAX_ALL_MEMBERS", 6, "A a; B b;", "struct A { int a, b; }; struct B : A {};", "in all"),
        ("cpp.folder.MAX_SOURCE_FILES", 1, "", "", "over 1 C.. files"),
        ("games.metin2.source.side.MAX_PROGRAM_BYTES", 10, "", "", "server's .cpp files"),
        ("games.metin2.source.side.MAX_SEARCHED_BYTES", 10, "char a[N];", "", "search for missing names"),
        ("games.metin2.source.usage.MAX_MENTIONS", 0, "", "", "names opcodes or handlers"),
        ("games.metin2.source.tables.MAX_LISTINGS", 2, "", "enum { HEADER_GC_A };", "over 2 opcodes"),
        ("games.metin2.source.fork.MAX_PACKET_MEMBERS", 4, "int a, b;", "", "packets have over 4 members"),
        ("games.metin2.source.fork.MAX_PACKET_BYTES", 99, "char a[99];", "", "packets have over"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_source_past_a_limit_is_refused(tmp_path, monkeypatch, limit, value, members, before, cause):
    folder = server_with(tmp_path, members, before)
    assert Fork([folder]).packets
    monkeypatch.setattr(f"twdissect.{limit}", value)
    with pytest.raises(LoadError, match=cause):
        Fork([folder])


def test_files_that_are_not_cached_read_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr("twdissect.cpp.folder.MAX_CACHED_CHARACTERS", 0)
    assert sizes(server_with(tmp_path, "char a[N];", other="enum { N = 3 };"))["news"] == 4


def test_a_long_enum_is_counted_and_the_lines_after_it_are_right(tmp_path):
    enum = "enum E { E0 = 1,\n" + "".join(f"E{n + 1} = E{n} + 1, F{n},\n" for n in range(500)) + "};"
    assert sizes(server_with(tmp_path, "E e; char a[F499];", enum))["news"] == 1 + 4 + 502
    ((place, _),) = Fork([server_with(tmp_path, "Missing m;", enum)]).problems
    assert place.line == 5 + 501


def test_no_link_and_no_absolute_path_leads_outside(tmp_path):
    write(tmp_path, {"outside.h": "enum { N = 3 };"})
    with pytest.raises(LoadError, match="outside the folder"):
        Fork([server_with(tmp_path, "char a[N];", f'#include "{tmp_path}/outside.h"')])
    folder = server_with(tmp_path, "char a[N];", f"#include <{tmp_path}/outside.h>")
    (folder / "game" / "link.h").symlink_to(tmp_path / "outside.h")
    assert "N is not defined" in Fork([folder]).problems[0][1]


def test_guarded_includes_may_form_a_circle(tmp_path):
    a, b = '#pragma once\n#include "b.h"\n', '#ifndef B\n#define B\n#include "a.h"\nenum { N = 3 };\n#endif'
    assert sizes(server_with(tmp_path, "char a[N];", '#include "a.h"', a=a, b=b))["news"] == 4


@pytest.mark.parametrize("encoding", ["cp949", "utf-8-sig", "utf-16"])
def test_source_as_windows_saves_it(tmp_path, encoding):
    folder = copy_of(SERVER, tmp_path)
    for file in [each for each in folder.rglob("*") if each.is_file()]:
        text = re.sub(r";\n", "; // 똠방 패킷\n", file.read_text()).replace("../common/", "..\\Common\\")
        file.unlink()
        file.with_name(file.name.upper()).write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert sizes(folder) == sizes(SERVER)
