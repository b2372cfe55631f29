"""What `export demo` asks of a game: a connection's packets as a file that the game's client can play."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

from twdissect.model.records import Packet


class DemoMap(NamedTuple):
    name: str
    crc: int
    size: int = 0  # 0 where the demo is to go without the file
    content: Callable[[], Iterable[bytes]] = tuple


class Recorder(Protocol):
    """Records one connection on one map."""

    chunks: bytearray  # what follows the head and the map; the export takes them away as they grow
    map: DemoMap | None  # as the server named it
    started: float | None  # the time of the first snapshot
    snapshots: int
    left_out: Counter[str]  # kinds of snapshot, in the plural

    def add(self, packet: Packet, is_chosen: bool) -> Packet | None:
        """If the recording ends here, returns what is left of the packet for the next one."""

    @property
    def state_bytes(self) -> int: ...

    def forget(self) -> None:
        """Frees that memory, at the price of a larger file."""

    def successor(self) -> "Recorder":
        """The recorder for the connection's next map."""

    def head(self, map: DemoMap) -> bytes: ...

    def remarks(self) -> list[str]:
        """What a user must know to play it."""
