"""What --brief says of the messages whose fields only make sense together: inputs, snapshots and kills."""

from collections.abc import Mapping
from typing import Final

from twdissect.common.text import player_tag
from twdissect.games.teeworlds.layers.enums import WEAPON
from twdissect.model.records import Message

_DIRECTIONS: Final = {-1: "left", 1: "right"}
# From `gamecontext.h`.
_DEATHS_WITHOUT_WEAPON: Final = {-1: "died", -2: "chose to die", -3: "was taken out of the game"}


def _keys(message: Message, names: Mapping[int, str]) -> str:
    keys = message.fields.get("input")
    if not isinstance(keys, dict):
        return message.name
    pressed = [_DIRECTIONS[direction]] if (direction := keys.get("direction")) in (-1, 1) else []
    if keys.get("jump"):
        pressed.append("jump")
    if isinstance(fire := keys.get("fire"), int) and fire & 1:  # it counts presses and releases
        pressed.append("fire")
    if keys.get("hook"):
        pressed.append("hook")
    return f"{message.name} {'+'.join(pressed)}" if pressed else message.name


def _tick(message: Message, names: Mapping[int, str]) -> str:
    fields = message.fields
    if type(tick := fields.get("tick", message.snapshot and message.snapshot.tick)) is not int:
        return message.name
    if "part" in fields and type(part := fields["part"]) is type(count := fields.get("num_parts")) is int:
        return f"{message.name} tick={tick} part {part + 1}/{count}"
    return f"{message.name} tick={tick}"


def _kill(message: Message, names: Mapping[int, str]) -> str:
    killer, victim, weapon = (message.fields.get(label) for label in ("killer", "victim", "weapon"))
    if not (isinstance(killer, int) and isinstance(victim, int) and isinstance(weapon, int)):
        return message.name
    how = "" if weapon in _DEATHS_WITHOUT_WEAPON else f" with {WEAPON.names.get(weapon, f'weapon {weapon}')}"
    if killer != victim and killer >= 0:
        return f"{message.name} {player_tag(killer, names)} killed {player_tag(victim, names)}{how}"
    return f"{message.name} {player_tag(victim, names)} {_DEATHS_WITHOUT_WEAPON.get(weapon, 'died')}{how}"


# By the message's name. A user's layer of that name may have other fields, hence the checks above.
PHRASES = {"input": _keys, "sv_kill_msg": _kill}
PHRASES |= dict.fromkeys(
    ("snap", "snap_single", "snap_empty", "demo_snapshot", "demo_delta", "demo_tick"), _tick
)
