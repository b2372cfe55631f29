"""Fuzz one way in with atheris: python -m tests.fuzzing teeworlds -max_total_time=600

Further arguments go to libFuzzer. The corpus, and any input that fails, stay in build/fuzzing/.
"""

import pkgutil
import sys
from importlib import import_module
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["twdissect"]):
    import twdissect
    from tests.support.fuzz_targets import TARGETS

    for module in pkgutil.walk_packages(twdissect.__path__, "twdissect."):
        if not (module.name.endswith("__main__") or ".browser" in module.name):
            import_module(module.name)

if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
    sys.exit(f"name one of {', '.join(TARGETS)}")
name, *options = sys.argv[1:]
target, seeds = TARGETS[name]
corpus = Path("build", "fuzzing", name)
corpus.mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(seeds()):
    (corpus / f"seed-{number}").write_bytes(seed)
limits = ["-timeout=10", "-rss_limit_mb=1024", "-max_len=8192", f"-artifact_prefix={corpus}-"]
atheris.Setup([sys.argv[0], *limits, *options, str(corpus)], target)
atheris.Fuzz()
