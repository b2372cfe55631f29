"""The one pass that masks secrets. It follows dissection, and comes before any filter or output."""

from collections.abc import Callable, Mapping
from typing import Final

from twdissect.common.bounded import put_latest
from twdissect.common.compiled import Serializable
from twdissect.common.memo import Memo
from twdissect.fields.layer import Layer
from twdissect.model.records import Packet
from twdissect.model.settings import Settings
from twdissect.redact.finder import SecretFinder, text_labels
from twdissect.redact.masking import PacketMasker

MOST_CONNECTIONS: Final = 4096  # whose secrets are remembered

OnMasked = Callable[[int, Mapping[str, str]], None]  # gets a connection, and its masked texts

_HAS_TEXT_OR_SECRET: Final = Memo[type[Layer] | None, bool](lambda layer: text_labels(layer) != ())


class Redactor(Serializable):
    def __init__(self, settings: Settings, new_finder: Callable[[str, Settings], SecretFinder]) -> None:
        """`new_finder` gives the finder of a dialect's game."""
        self._settings, self._new_finder = settings, new_finder
        self._finders: dict[int, SecretFinder] = {}  # by connection; the last used is last
        self._inspects_all: dict[str, bool] = {}  # by dialect

    def redact(self, packets: list[Packet], on_masked: OnMasked | None = None) -> None:
        """Replaces each packet that holds a secret by a masked copy, and changes no packet."""
        for index, packet in enumerate(packets):
            if packet.dialect not in self._inspects_all:
                finder = self._new_finder(packet.dialect, self._settings)
                self._inspects_all[packet.dialect] = finder.inspects_all
            if not self._inspects_all[packet.dialect] and self._is_plain(packet):
                continue
            finder = self._finders.get(packet.connection) or self._new_finder(packet.dialect, self._settings)
            packet = finder.inspect(packet)
            if packet.notes or not _has_only_numbers(packet):
                strays = finder.strays(packet)
                if strays or _needs_masking(packet, finder):
                    packets[index] = PacketMasker(packet, finder, strays).masked()
                    if on_masked:
                        on_masked(packet.connection, finder.masked_texts)
            if finder.has_state:
                put_latest(self._finders, packet.connection, finder, MOST_CONNECTIONS)

    def redact_previews(self, packets: list[Packet]) -> None:
        """Remembers nothing: these packets will come again, and a new connection's number may change."""
        apart, numbers = Redactor(self._settings, self._new_finder), {each.connection for each in packets}
        apart._inspects_all = self._inspects_all
        apart._finders = {
            number: self._finders[number].copy() for number in numbers if number in self._finders
        }
        apart.redact(packets)

    def _is_plain(self, packet: Packet) -> bool:
        """Most packets need no finder. A note may tell of damage, or quote a secret of its connection."""
        for note in packet.notes:
            if note.severity != "info" or packet.connection in self._finders:
                return False
        return _has_only_numbers(packet)


def _has_only_numbers(packet: Packet) -> bool:
    if packet.ends_in_secret:
        return False
    for message in packet.messages:
        if _HAS_TEXT_OR_SECRET.of(message.layer) or message.has("extra"):
            return False
    return True


def _needs_masking(packet: Packet, finder: SecretFinder) -> bool:
    if packet.ends_in_secret or (packet.notes and finder.masked_texts):
        return True
    for message in packet.messages:
        if message.name in finder.followed or finder.may_hold_secret(message):
            return True
    return False
