"""The names of Metin2's numbers.

Source: the classic server (r40250), `game/src/packet.h` and `common/length.h`.
"""

from twdissect.fields.value_formats import Flags, Names, ValueFormat
from twdissect.games.metin2.layers.fields import OpenNames


class _MoveFunction(Names):
    def remark(self, number: int) -> str:
        return f"skill, with motion {number & 0x7F}" if number & 0x80 else ""


class _Rotation(ValueFormat):
    def remark(self, number: int) -> str:
        return f"{number * 5} degrees"


PHASE = Names({**Names("close handshake login select loading game dead").names, 10: "auth"})
CHAT_TYPE = Names("talk info notice party guild command shout whisper big_notice")
WHISPER_TYPE = Names(
    {**Names("normal no_such_player target_blocks sender_blocks error gm").names, 255: "system"}
)
MOVE_FUNCTION = _MoveFunction("wait move attack combo mob_skill")
ROTATION = _Rotation()
WINDOW = Names("none inventory equipment safebox mall dragon_soul belt")
QUICKSLOT_TYPE = Names("none item skill command")
ENTITY_TYPE = Names("monster npc stone warp door building player polymorph horse goto")
EMPIRE = Names("red yellow blue", start=1)
POINT = OpenNames(
    {
        1: "level",
        **Names("exp next_exp hp max_hp sp max_sp stamina max_stamina gold st ht dx iq", start=3).names,
        17: "attack_speed",
        19: "move_speed",
    }
)
AFFECT = OpenNames({})  # only a fork's source names them
DAMAGE_FLAGS = Flags("normal poison dodge block pierce critical")
CHANNEL_STATUS = Names("offline normal busy full")
SHOP_REQUEST = Names("close buy sell sell_some")
SHOP_REPLY = Names(
    "start end update price ok no_money sold_out inventory_full bad_slot sold_out_2 tabbed_start no_money_2"
)
QUEST_FLAGS = Flags("begin title clock_name clock counter_name counter icon")
