"""The state of a game at one tick, as a message carries it."""

from collections.abc import Mapping, Set
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from msgspec import Struct

from twdissect.model.json_types import NonEmptyText

if TYPE_CHECKING:  # `import twdissect` and `--help` do without Scapy
    from twdissect.fields.node import Buffer, Node


class Item(Struct, omit_defaults=True, gc=False):
    """An object or event in a snapshot. Without its base it has `delta` in place of `fields`."""

    name: NonEmptyText
    id: int
    fields: dict[str, Any] | None = None
    delta: dict[str, Any] | None = None


@runtime_checkable
class Snapshot(Protocol):
    """The state of the game at one tick. Its items are worked out when they are asked for."""

    @property
    def tick(self) -> int: ...

    @property
    def crc_ok(self) -> bool | None: ...

    @property
    def base_frame(self) -> int | None:
        """The frame that held its base."""

    @property
    def state_bytes(self) -> int:
        """About how much memory keeping it takes, beyond its base."""

    @property
    def delta(self) -> bytes:
        """As it was sent, its parts joined."""

    @property
    def items(self) -> list[Item]:
        """Those that changed, or all of them with `full_snapshots`."""

    @property
    def removed(self) -> list[Item]: ...

    def named(self, name: str) -> list[Item]:
        """All items of one type, changed or not."""

    def items_json(self) -> bytes:
        """`items`, encoded."""

    def summary(self) -> str: ...

    def nodes(
        self,
        buffer: "Buffer",
        start: int,
        names: Mapping[int, str],
        unfolded: Set[tuple[str, str]] | None = None,
    ) -> list["Node"]:
        """The field tree of `delta`, which lies at `start`. `names` are the players'.

        Given `unfolded`, a run of unchanged fields is one node. It names the fields to keep apart.
        """

    def sizes(self) -> list[tuple[str, int, int]]:
        """For each run of sent items that have one type: its name, their count, and the bytes they took."""
