"""Compiles the per-packet path with mypyc. Without a C compiler, and in an editable install, it stays Python.

All else about the package is in pyproject.toml.
"""

import os
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from setuptools import Distribution, Extension, setup
from setuptools.command.build import build
from setuptools.command.build_ext import build_ext
from setuptools.errors import BaseError, CCompilerError

# The libraries are left unread, so the build does not need them. CI checks the types in full.
MYPY_OPTIONS = [
    "--config-file=",
    "--no-site-packages",
    "--ignore-missing-imports",
    "--follow-imports=silent",
    "--disable-error-code=arg-type",  # without Scapy, a layer's class does not pass for hashable
]
# Only these gain from more than -O1, which halves the time of the build.
INNER_LOOPS = (
    "codec",
    "key_index",
    "int_cache",
    "snapshots___nodes",
    "snapshots___item_json",
    "breakdown___painter",
)

# In a folder that an earlier build had used, its compiled modules would hide today's source.
scratch = tempfile.TemporaryDirectory()


def compiled_sources() -> list[str]:
    patterns = tomllib.loads(Path("pyproject.toml").read_text())["tool"]["twdissect"]["compiled"]
    paths = {path for pattern in patterns for path in Path("twdissect").glob(f"{pattern}.py")}
    return sorted(path.as_posix() for path in paths if path.stem != "__init__")


class PlatformDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


class Build(build):
    """An editable install does not come here, nor does pip's question for the metadata."""

    def run(self) -> None:
        if self.has_compiler():
            from mypyc.build import mypycify

            self.distribution.ext_modules = mypycify(
                [*MYPY_OPTIONS, f"--cache-dir={self.build_base}/mypy", *compiled_sources()],
                opt_level="1",
                debug_level="0",
                multi_file=True,
                group_name="twdissect_compiled",
                target_dir=f"{self.build_base}/c",
            )
        else:
            self.warn("there is no C compiler with Python's headers, so twdissect will run more slowly")
            self.distribution.ext_modules = []
        self.reinitialize_command("build_ext")
        super().run()

    def has_compiler(self) -> bool:
        source = Path(scratch.name, "probe.c")
        source.write_text("#include <Python.h>\nPyMODINIT_FUNC PyInit_probe(void) { return NULL; }\n")
        probe = build_ext(Distribution({"ext_modules": [Extension("probe", [str(source)])]}))
        probe.build_lib = probe.build_temp = scratch.name
        probe.ensure_finalized()
        try:
            probe.run()
        except (BaseError, CCompilerError):
            return False
        return True


class ParallelBuildExt(build_ext):
    """Setuptools builds extensions in parallel, but not the files of mypyc's one large extension."""

    def build_extensions(self) -> None:
        compile_files = self.compiler.compile

        def compile_file(source: str, extra_postargs: list[str], **options: object) -> list[str]:
            flags = [flag for flag in extra_postargs if flag != "-Werror"]  # newer compilers warn of more
            if "-O1" in flags:  # not with Microsoft's compiler
                flags.append("-fvisibility=hidden")  # calls are then direct, and may be inlined
            if any(name in Path(source).name for name in INNER_LOOPS):
                flags = [flag.replace("-O1", "-O3") for flag in flags]
            return compile_files([source], extra_postargs=flags, **options)

        def compile_in_parallel(sources: list[str], **options: object) -> list[str]:
            return [
                file
                for files in pool.map(lambda each: compile_file(each, **options), sources)
                for file in files
            ]

        self.parallel = os.cpu_count()
        self.compiler.compile = compile_in_parallel
        with ThreadPoolExecutor(self.parallel) as pool:
            super().build_extensions()


setup(
    distclass=PlatformDistribution,
    cmdclass={"build": Build, "build_ext": ParallelBuildExt},
    options={"build": {"build_base": scratch.name}},
)
