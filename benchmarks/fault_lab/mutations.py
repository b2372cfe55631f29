"""Changes to a client's draft. They last through its resends, as a bug in the client would."""

from collections.abc import Callable
from random import Random
from typing import Any

from scapy.packet import Raw

from benchmarks.fault_lab.packets import Draft

Change = Callable[[Draft, Any], object]  # of a draft, and the client that sends it


def sequence(change: Callable[[int], int]) -> Change:
    return lambda draft, client: draft.chunk and draft.chunk.update(sequence=change(draft.chunk["sequence"]))


def own_id(draft: Draft, client: Any) -> int:
    return int(draft.message.wire_ids[client.dialect] << 1 | (draft.message.wire_kind == "system"))


def message_id(change: Callable[[int], int]) -> Change:
    return lambda draft, client: draft.chunk is None or draft.chunk.update(id=change(own_id(draft, client)))


def body(change: Callable[[bytes], bytes]) -> Change:
    def apply(draft: Draft, client: Any) -> None:
        assert draft.chunk is not None
        draft.chunk["id"] = own_id(draft, client)
        draft.message = Raw(change(bytes(draft.message)))

    return apply


def left_out(draft: Draft, client: Any) -> None:
    draft.message = None


def not_vital(draft: Draft, client: Any) -> None:
    draft.chunk = {}


def random_change(name: str, random: Random) -> Change:
    def flip(data: bytes, bits: int) -> bytes:
        changed = bytearray(data)
        changed[random.randrange(len(data))] ^= bits
        return bytes(changed)

    return {
        "bit": body(lambda data: flip(data, 1 << random.randrange(8))),
        "byte": body(lambda data: flip(data, random.randrange(1, 256))),
        "cut": body(lambda data: data[: random.randrange(len(data))]),
        "append": body(lambda data: data + random.randbytes(random.randint(1, 8))),
        "id": message_id(lambda own: random.choice([other for other in range(2, 64) if other != own])),
        "sequence": sequence(lambda number: number + random.choice((-1, 1, 2, 5, 256))),
        "not-vital": not_vital,
        "left-out": left_out,
    }[name]
