"""Dissects Tag's datagrams."""

from tests.support.toy_game.layers import MAGIC, TagHeader, TagMessage
from twdissect.engine.conversation import Conversation
from twdissect.engine.flow import Flow
from twdissect.fields.field import DisplayOptions
from twdissect.model.records import Message, Packet, Part


class TagFlow(Flow):
    is_game = False

    def __init__(self, context):
        self.context = context
        self.conversation = Conversation("tag", dialect="tag", evidence="it starts with TAG")

    def feed(self, datagram, forward):
        magic, data = datagram.payload[: len(MAGIC)], datagram.payload[len(MAGIC) :]
        layer = self.context.settings.registry.table("tag", TagMessage.wire_kind).get(
            data[0] if data else None
        )
        if magic != MAGIC or layer is None:
            self.context.not_a_game(datagram)
            return []
        self.is_game = True
        self.context.number(self.conversation)
        values = layer(data).fields
        fields = {
            each.label: each.present(values[each.name], DisplayOptions()) for each in layer.fields_desc[1:]
        }
        message = Message(
            layer.wire_kind,
            data[0],
            layer.wire_name,
            len(data),
            fields,
            layer=layer,
            body=data,
        )
        packet = Packet(
            datagram.frame, datagram.time, datagram.src, datagram.sport, datagram.dst, datagram.dport,
            datagram.length, "tag", "tag", {"magic": magic.hex()}, datagram.payload,
            (Part(TagHeader, magic),),
        )  # fmt: skip
        packet.messages, packet.direction = [message], "to_server" if forward else "to_client"
        return [self.conversation.stamp(packet)]
