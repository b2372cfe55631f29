"""Replaces the IP addresses in a text with those that --scrub makes up."""

import re
from ipaddress import ip_address

from twdissect.common.spill import TemporaryDatabase
from twdissect.redact.pseudonyms import Pseudonyms

_IPV4 = r"\d{1,3}(?:\.\d{1,3}){3}"
_IPV6 = rf"(?:[0-9a-f]{{0,4}}:){{2,8}}(?:{_IPV4}|[0-9a-f]{{1,4}}|(?<=::))"
_ADDRESS = re.compile(rf"(?<![0-9a-z]){_IPV6}(?![0-9a-z])|(?<!\d){_IPV4}(?!\d)", re.IGNORECASE)
_CUT_ADDRESS = re.compile(r"(?:\d{1,3}\.|[0-9a-f]{1,4}:)[0-9a-f.:]{0,45}(?=…)", re.IGNORECASE)
_ESCAPE = re.compile(r"(\\(?:[nrt]|x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8}))")  # its end would pass for digits


class AddressScrubber:
    def __init__(self) -> None:
        self._pseudonyms = Pseudonyms(TemporaryDatabase(""))

    def scrubbed(self, text: str) -> str:
        parts = _ESCAPE.split(text)
        parts[::2] = (_ADDRESS.sub(self._replacement, _CUT_ADDRESS.sub("", each)) for each in parts[::2])
        return "".join(parts)

    def _replacement(self, match: re.Match[str]) -> str:
        try:
            packed = ip_address(match[0]).packed
        except ValueError:  # a clock time, or other numbers with an IPv4 address behind them
            head, colon, tail = match[0].rpartition(":")
            return head + colon + self.scrubbed(tail) if colon else tail
        return str(ip_address(self._pseudonyms.address(packed)))
