"""Words how a connection ended, where its game saw no close or saw one side fall silent first."""

from twdissect.engine.conversation import STALL_SECONDS, Conversation
from twdissect.engine.game import GAME_OF_DIALECT
from twdissect.outputs.stats.gaps import last_silence

SECONDS_OF_A_STALLED_JOIN = 3.0  # without a packet, though a keep-alive is due each second


def ending(conversation: Conversation, senders: set[str], quiet: float, has_gaps: bool = False) -> str:
    """`senders` are the sides that sent anything. `quiet` runs from its last packet to the capture's."""
    last, is_stall = last_silence(conversation)
    stall = last if is_stall else None
    if conversation.ending:
        silence = f" By then the {stall.side} had been silent for {stall.seconds:,.1f} s." if stall else ""
        return conversation.shown_ending + silence
    if has_gaps and not stall and (last or conversation.owed or quiet > STALL_SECONDS):
        return "The capture holds only a part of this connection, and does not show how it ended."
    if conversation.owed:
        if quiet > SECONDS_OF_A_STALLED_JOIN:
            return f"The join stalled: {conversation.owed}. Nothing came in the last {quiet:,.1f} s."
        return f"The capture ends during the join: {conversation.owed}."
    if stall:
        other = "server" if stall.side == "client" else "client"
        silence = f"The {stall.side} was silent for the last {stall.seconds + quiet:,.1f} s of the capture"
        if quiet > STALL_SECONDS:
            return f"{silence}, and the {other} stopped sending after {stall.seconds:,.1f} s."
        return f"{silence}, while the {other} went on sending."
    if conversation.is_browsing:
        if "client" not in senders:
            return "Only browsing: the server answered, and the capture holds no question."
        outcome = "the server answered" if "server" in senders else "the capture holds no answer"
        return f"Only browsing: the client asked, and {outcome}."
    if quiet >= GAME_OF_DIALECT[conversation.dialect].quiet_seconds:
        return f"No close was captured; its last packet is {quiet:,.1f} s before the capture's last."
    if conversation.player or conversation.reliable or conversation.names or conversation.last_heard:
        return "Still open at the end of the capture."
    return "The capture shows neither a player joining nor a close."
