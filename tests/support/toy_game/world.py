"""Tag's chat and positions."""

from twdissect.engine.world import ChatLine, Position, World, server_of


class TagWorld(World):
    def chat(self, packet):
        for fields in (each.fields for each in packet.messages if each.name == "taunt"):
            yield ChatLine("all", fields["words"], server_of(packet), fields["runner"])

    def positions(self, packet):
        for fields in (each.fields for each in packet.messages if each.name == "dash"):
            yield Position(None, None, fields["runner"], fields["east"], fields["north"])
