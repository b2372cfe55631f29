"""A private server's own packets: twdissect read game.pcap --load metin2_server.py"""

from twdissect.layers import CG, GC, U8, U32, RestText, gc


class Target(GC, id=63):
    """Replaces the classic packet: this server adds the exact health."""

    fields_desc = [gc.Target, U32("hp"), U32("max_hp")]


class BugReport(CG, id=220, dynamic=True):
    """A new packet. Its opcode, length and sequence byte are taken care of."""

    fields_desc = [U8("category"), RestText("text")]
    gist = ("text",)
