"""Imports Scapy's base classes without its tables of vendors and services, a fifth of our start-up.

`scapy.data` loads those tables as it is imported, and the base classes want only a few numbers of it.
So a module with just those numbers takes its place for the length of that one import. Whatever imports
`scapy.data` later, such as Scapy's own layers or `conf.manufdb`, gets the real one.
"""

import sys
from contextlib import suppress
from importlib import import_module
from types import ModuleType

KNOWN_RELEASES = ("2.7.", "2.8.")  # any other is imported in the ordinary way
NUMBERS = {
    "EPOCH": 0,
    "MTU": 0xFFFF,
    "DLT_EN10MB": 1,
    "DLT_RAW": 14 if sys.platform.startswith("openbsd") else 12,
    "IPV6_ADDR_GLOBAL": 0,
    "IPV6_ADDR_UNICAST": 0x01,
    "IPV6_ADDR_MULTICAST": 0x02,
    "IPV6_ADDR_LOOPBACK": 0x10,
    "IPV6_ADDR_LINKLOCAL": 0x20,
    "IPV6_ADDR_SITELOCAL": 0x40,
    "IPV6_ADDR_6TO4": 0x100,
    "IPV6_ADDR_UNSPECIFIED": 0x10000,
}


def import_scapy() -> None:
    """Not for a library to call: another thread could meet the stand-in."""
    import scapy

    if "scapy.data" in sys.modules or not scapy.VERSION.startswith(KNOWN_RELEASES):
        return
    stand_in = sys.modules["scapy.data"] = ModuleType("scapy.data")
    vars(stand_in).update(NUMBERS)
    try:
        with suppress(ImportError, AttributeError):  # it wants more; the layers' own import will finish
            import_module("scapy.packet")
    finally:
        del sys.modules["scapy.data"]
