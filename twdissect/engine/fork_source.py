"""What a game makes of a fork's source code, for --headers and the commands `headers` and `explain`."""

from types import ModuleType
from typing import TYPE_CHECKING, Protocol

from twdissect.fields.registry import Registry

if TYPE_CHECKING:
    from rich.console import RenderableType

Report = list["RenderableType"]  # a bare `Text` in it is never wrapped, so that a path stays whole


class ForkSource(Protocol):
    def register(self, registry: Registry) -> list[str]:
        """Adds the fork's layers. Returns the warnings."""

    def differences(self) -> Report:
        """How the fork's packets differ from the stock ones."""

    def comparison(self) -> tuple[Report, bool]:
        """How the fork's server and client compare, and whether they disagree."""

    def python_file(self, layers: ModuleType) -> tuple[str, list[str]]:
        """A file for --load, which imports from the module `layers`; and the warnings."""
