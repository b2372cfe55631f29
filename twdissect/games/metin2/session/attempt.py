"""A TCP connection to a Metin2 server that carries no byte: refused, unanswered, or never greeted."""

from typing import Final

from twdissect.capture.net.tcp import ACK, EITHER_SIDE, FIN, RST, SEQUENCE_MASK, SYN
from twdissect.capture.records import Segment
from twdissect.common.compiled import Serializable
from twdissect.common.text import counted, endpoint
from twdissect.engine.conversation import Conversation
from twdissect.engine.findings import Close, Finding, Side
from twdissect.engine.flow import Context
from twdissect.engine.verdict import icmp_clause
from twdissect.games.metin2 import AUTH_PORT, GAME, GAME_PORT, WIDE
from twdissect.games.metin2.detection import spoken_dialect
from twdissect.games.metin2.session.route import ADDRESS, NamedServers
from twdissect.model.notes import NO_REPLY, UNREACHABLE
from twdissect.model.records import Packet

RESEND_SECONDS: Final = 0.5  # a SYN that comes again sooner is a copy in the capture
PATIENCE_SECONDS: Final = 3.0


def attempt_of(context: Context, syn: Segment) -> "Attempt | None":
    """None unless something speaks for Metin2, since any other TCP fails in just the same way."""
    server = syn.dst, syn.dport
    for dialect, evidence in (
        (context.settings.dialect, "--as"),
        (spoken_dialect(context.servers.get(server, ())), "its server's packets on another connection"),
        (context.shared(NamedServers).dialects.get(server), "a server has named its address"),
        (syn.dport in context.settings.ports and GAME, "--port"),
        (syn.dport in (AUTH_PORT, GAME_PORT) and GAME, "its port alone"),
    ):
        if dialect:
            return Attempt(context, syn, Conversation(GAME, dialect=dialect, evidence=evidence))
    return None


class Attempt(Serializable):
    def __init__(self, context: Context, syn: Segment, conversation: Conversation) -> None:
        self.syn, self.conversation, self._context = syn, conversation, context
        self._syns = 1
        self._accept: Segment | None = None  # the SYN-ACK
        self._close: Segment | None = None
        self._is_established = False
        self._is_server_heard = False  # after it has accepted
        self._lacks_bytes = False  # the capture does
        # The connections that may have sent the client here: by naming this port, or as its auth server.
        self._sender = context.redirects.get((syn.src, syn.dport), 0)
        self._auth = context.redirects.get((syn.src, None), 0)

    def see(self, segment: Segment) -> None:
        flags, accept = segment.flags, self._accept
        self.conversation.last_time = segment.time
        if flags & (FIN | RST):
            self._close = self._close or segment
        if self._side(segment) == "server":
            self._accept = accept or (segment if flags & SYN else None)
            self._is_server_heard |= bool(accept) and not flags & SYN
        elif flags & SYN:
            self._syns += self._seconds_until(segment.time) >= RESEND_SECONDS
        elif flags & (ACK | RST) == ACK:
            self._is_established = True
            # The server's SYN and its FIN take a number each.
            self._lacks_bytes |= not accept or segment.acknowledgement - accept.sequence & SEQUENCE_MASK > 2

    def report(self, now: float | None) -> list[Packet]:
        """The SYN as an empty packet with a note, if the attempt has failed."""
        syn, conversation, close = self.syn, self.conversation, self._close
        waited = max(
            self._seconds_until(each) for each in ([close.time] if close else [now, conversation.last_time])
        )
        finding = self._ungreeted(waited) if self._is_established else self._unopened(waited)
        if finding is None:
            return []
        if self._is_established or not conversation.icmp_errors:  # else the verdict words the error
            conversation.state("attempt", finding)
        if close and self._is_established and not close.flags & EITHER_SIDE:
            conversation.close = close_of(self._side(close), close)
        conversation.entered, conversation.is_half_open = False, not self._is_established
        self._context.number(conversation)
        self._link(finding)
        ends = syn.src, syn.sport, syn.dst, syn.dport
        packet = Packet(syn.frame, syn.time, *ends, 0, GAME, conversation.dialect, {}, b"")
        code = NO_REPLY if self._is_established else UNREACHABLE
        packet.notes.append(code.note(finding.text[0].lower() + finding.text[1:-1]))
        return [conversation.stamp(packet)]

    def _unopened(self, waited: float) -> Finding | None:
        syn, close, errors = self.syn, self._close, self.conversation.icmp_errors
        subject = f"The SYN to {endpoint(syn.dst or '?', syn.dport)} in frame {syn.frame}"
        if errors:
            return Finding("unreachable", syn.time, f"{subject} failed: {icmp_clause(errors[0][1])}.")
        if self._accept:
            text = f"{subject} was accepted in frame {self._accept.frame}, but the client only sent it again."
            return Finding("unreachable", syn.time, text) if self._syns > 1 else None
        if close and self._side(close) == "server":
            text = f"{subject} got a reset in frame {close.frame}: nothing listens, or a firewall rejects it."
            return Finding("unreachable", syn.time, text, "server")
        if self._syns == 1 and waited < PATIENCE_SECONDS:
            return None
        text = f"{subject} got no answer in {waited:,.1f} s; the client sent {counted(self._syns, 'SYN')}."
        return Finding("unreachable", syn.time, text)

    def _ungreeted(self, waited: float) -> Finding | None:
        syn, accept, close = self.syn, self._accept, self._close
        if self._lacks_bytes or not accept or self.conversation.dialect not in (GAME, WIDE):
            return None
        subject = f"The server at {endpoint(syn.dst or '?', syn.dport)} accepted in frame {accept.frame}"
        if waited >= PATIENCE_SECONDS:
            text = f"{subject}, and sent no greeting (phase and handshake) for {waited:,.1f} s."
            return Finding("no-answer", syn.time, text, "server" if self._is_server_heard else None)
        if close and self._side(close) == "server":
            return Finding("refused", syn.time, f"{subject}, but closed without a greeting.")
        return None

    def _link(self, finding: Finding) -> None:
        earlier = self._context.conversation(self._sender or self._auth)
        if earlier and earlier.next is None:
            earlier.next = self.conversation.number
            if self._sender and finding.cause == "unreachable" and ADDRESS not in earlier.findings:
                text = f"The server sent the client on to an address that it cannot reach. {finding.text}"
                earlier.state(ADDRESS, Finding("unreachable", finding.time, text))

    def _side(self, segment: Segment) -> Side:
        return "client" if (segment.src, segment.sport) == (self.syn.src, self.syn.sport) else "server"

    def _seconds_until(self, time: float | None) -> float:
        return 0.0 if time is None or self.syn.time is None else time - self.syn.time


def close_of(side: Side, segment: Segment) -> Close:
    verb = "reset" if segment.flags & RST else "closed"
    return Close(
        side, segment.frame, segment.time, f"The {side} {verb} the connection in frame {segment.frame}."
    )
