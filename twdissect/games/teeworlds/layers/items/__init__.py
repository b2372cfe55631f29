"""Every snapshot item and event. Importing a module here enters its layers in the registry."""

from twdissect.games.teeworlds.layers.items import common, ddnet, v06, v07

__all__ = ["common", "ddnet", "v06", "v07"]
