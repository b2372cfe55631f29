"""A mod's own messages: twdissect read game.pcap --load teeworlds_mod.py"""

from twdissect.layers import PLAYER, GameMessage, Names, PackedInt, Text


class SvBounty(GameMessage, id=60):  # in every dialect; v06=, v07= or ddnet= for one
    """A price on a player's head."""

    fields_desc = [PackedInt("client_id", PLAYER), PackedInt("coins")]


class ClBuy(GameMessage, uuid="buy@shop.example.org"):
    """The player buys something."""

    fields_desc = [PackedInt("ware", Names("shield jetpack hat")), Text("coupon")]
