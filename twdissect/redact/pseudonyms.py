"""Numbers the texts and addresses of a capture as they appear, and makes up an address for each number.

The table lies on disk, so a flood of addresses takes no memory.
"""

from collections import Counter
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address

from twdissect.capture.net.envelope import MAPPED_IPV4
from twdissect.common.spill import TemporaryDatabase

MAX_CACHED = 4096

# None of these is routed on the internet (RFC 2544, RFC 1112 and RFC 3849), and a MAC with 02 is a local one.
FIRST_IPV4, IPV4_COUNT, SPARE_IPV4 = IPv4Address("198.18.0.0"), 2**17, IPv4Address("240.0.0.0")
FIRST_IPV6 = IPv6Address("2001:db8:ffff::")
FIRST_MAC = 0x02_FF_00_00_00_00
GROUP_BIT = 0x01_00_00_00_00_00
MAC_SIZE = 6


class Pseudonyms:
    def __init__(self, database: TemporaryDatabase) -> None:
        self._database = database
        database.query(
            "CREATE TABLE pseudonyms (kind, original, number, PRIMARY KEY (kind, original)) WITHOUT ROWID"
        )
        self._counts: Counter[str] = Counter()  # by kind
        self._number = lru_cache(MAX_CACHED)(self._look_up)

    def text_number(self, text: bytes) -> int:
        """The same for the same text, throughout a file."""
        return self._number("text", text)

    def address(self, packed: bytes) -> bytes:
        """Another one of the same family. All zeros, the broadcast address and multicast groups stay."""
        if packed.startswith(MAPPED_IPV4):
            return MAPPED_IPV4 + self.address(packed[len(MAPPED_IPV4) :])
        if not any(packed) or packed == b"\xff" * 4 or ip_address(packed).is_multicast:
            return packed
        if len(packed) > 4:
            return (FIRST_IPV6 + self._number("ip", packed)).packed
        if packed[-1] == 255:  # it may be a subnet's broadcast, which nobody has to answer
            number = self._number("broadcast", packed) * 256 - 1
        else:
            number = self._number("ip", packed)
            number += number // 255
        return ((FIRST_IPV4 if number < IPV4_COUNT else SPARE_IPV4) + number).packed

    def mac(self, packed: bytes) -> bytes:
        if packed in (bytes(MAC_SIZE), b"\xff" * MAC_SIZE):
            return packed
        return (FIRST_MAC + self._number("mac", packed) | int.from_bytes(packed) & GROUP_BIT).to_bytes(
            MAC_SIZE
        )

    def _look_up(self, kind: str, original: bytes) -> int:
        number: int | None = self._database.value(
            "SELECT number FROM pseudonyms WHERE kind = ? AND original = ?", kind, original
        )
        if number is None:
            self._counts[kind] += 1
            number = self._counts[kind]
            self._database.query("INSERT INTO pseudonyms VALUES (?, ?, ?)", kind, original, number)
        return number
