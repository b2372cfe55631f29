"""Runs Debian's Teeworlds and DDNet servers, in the caller's network namespace."""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PORT = 8303
PASSWORD, RCON_PASSWORD = "open sesame", "let me in"
PROGRAMS = {"teeworlds": "teeworlds-server", "ddnet": "DDNet-Server"}
LOG_NAME = "output"
_MAPS_07 = Path("/usr/share/games/teeworlds/data/maps")
_SETTINGS = [
    "sv_register 0", "sv_max_clients 64", "sv_max_clients_per_ip 64", "sv_spamprotection 0",
    "sv_connlimit_time 0", f'password "{PASSWORD}"', f'sv_rcon_password "{RCON_PASSWORD}"',
]  # fmt: skip


def program(server: str) -> str | None:
    return shutil.which(PROGRAMS[server], path=f"{os.environ.get('PATH')}:/usr/games")


def read_log(home: Path) -> str:
    return (home / LOG_NAME).read_text(errors="replace")


@contextmanager
def running(server: str, home: Path, map_name: str, *settings: str) -> Iterator[subprocess.Popen[bytes]]:
    """Yields once the server listens."""
    if server == "ddnet":  # it takes 0.7 clients only if it has the map in their format too
        (home / "maps7").mkdir(exist_ok=True)
        if (map_07 := _MAPS_07 / f"{map_name}.map").exists():
            shutil.copy(map_07, home / "maps7")
    command = [program(server) or PROGRAMS[server], *_SETTINGS, f"sv_map {map_name}", *settings]
    with (
        (home / LOG_NAME).open("w") as log,
        subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=home, env={"HOME": str(home)}
        ) as process,
    ):
        try:
            while f":{PORT:04X} " not in Path("/proc/thread-self/net/udp").read_text():
                if process.poll() is not None:
                    raise RuntimeError(f"{PROGRAMS[server]} ended at its start:\n{read_log(home)}")
                time.sleep(0.05)
            yield process
        finally:
            process.kill()
