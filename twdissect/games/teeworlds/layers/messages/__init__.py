"""Every message. Importing a module here enters its layers in the registry.

Game messages follow the games' `datasrc/network.py`; system messages what `server.cpp` and
`client.cpp` pack and unpack.
"""

from twdissect.games.teeworlds.layers.messages import (
    common,
    connless,
    control,
    ddnet,
    demo,
    tuning,
    v05,
    v06,
    v07,
    version_server,
)

__all__ = ["common", "connless", "control", "ddnet", "demo", "tuning", "v05", "v06", "v07", "version_server"]
