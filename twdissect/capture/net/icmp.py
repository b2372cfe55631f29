"""The ICMP and ICMPv6 messages that say that a packet was not delivered, and their wording."""

from typing import Final

ICMP: Final = 1
ICMPV6: Final = 58
ICMP_HEADER_SIZE: Final = 8

# By protocol and type: the wording of each code from 0 on, and last of any other code.
_ERRORS: Final[dict[tuple[int, int], tuple[str, ...]]] = {
    (ICMP, 3): (
        "network unreachable", "host unreachable", "protocol unreachable", "port unreachable",
        "fragmentation needed", "source route failed", "network unknown", "host unknown",
        "source host isolated", "network administratively prohibited", "host administratively prohibited",
        "network unreachable", "host unreachable", "administratively prohibited", "destination unreachable",
    ),
    (ICMP, 11): ("time to live exceeded", "fragment reassembly time exceeded", "time exceeded"),
    (ICMPV6, 1): (
        "no route to destination", "administratively prohibited", "beyond scope of source address",
        "address unreachable", "port unreachable", "source address failed policy", "route rejected",
        "destination unreachable",
    ),
    (ICMPV6, 2): ("packet too big",),
    (ICMPV6, 3): ("hop limit exceeded", "fragment reassembly time exceeded", "time exceeded"),
}  # fmt: skip
TOO_BIG: Final = frozenset({"fragmentation needed", "packet too big"})


def error_kind(protocol: int, icmp_type: int, code: int) -> str | None:
    """None for a message that is no such error."""
    kinds = _ERRORS.get((protocol, icmp_type))
    return kinds[min(code, len(kinds) - 1)] if kinds else None
