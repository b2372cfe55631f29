"""What --brief says of the messages whose fields only make sense together: inputs, snapshots and kills."""

from collections.abc import Mapping
from typing import Final

from twdissect.common.text import player_tag
from twdissect.games.teeworlds.layers.enums import WEAPON
from twdissect.model.records import Message

_NO_TICK: Final = 1 << 40
# From `gamecontext.h`.
_DEATHS_WITHOUT_WEAPON: Final = {-1: "died", -2: "chose to die", -3: "was taken out of the game"}


def _keys(message: Message, names: Mapping[int, str]) -> str:
    direction = message.number("input.direction", 0)
    pressed = ["left"] if direction == -1 else ["right"] if direction == 1 else []
    if message.number("input.jump", 0):
        pressed.append("jump")
    if message.number("input.fire", 0) & 1:  # it counts presses and releases
        pressed.append("fire")
    if message.number("input.hook", 0):
        pressed.append("hook")
    return f"{message.name} {'+'.join(pressed)}" if pressed else message.name


def _tick(message: Message, names: Mapping[int, str]) -> str:
    tick = message.number("tick", _NO_TICK)
    if tick == _NO_TICK:
        if message.snapshot is None:
            return message.name
        tick = message.snapshot.tick
    if message.has("part") and message.has("num_parts"):
        part, count = message.number("part", 0), message.number("num_parts", 0)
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
