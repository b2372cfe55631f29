"""Keeps the sequence diagrams of the joins that have not succeeded, in bounded memory."""

from collections import Counter

from twdissect.common.compiled import replace
from twdissect.engine.game import GAME_OF_DIALECT
from twdissect.engine.pipeline import Output
from twdissect.engine.verdict import Verdict
from twdissect.model.records import Packet
from twdissect.outputs.flow.diagram import Diagram, DiagramRow
from twdissect.outputs.stats.counter import StatsCounter
from twdissect.outputs.stats.groups import Group

MAX_DIAGRAMS = 512
MAX_ROWS = 40  # of each; a join has about a dozen steps

_CAUSES_IN_A_JOIN = ("refused", "no-answer", "join-stalled")


class JoinDiagrams(Output):
    """It has to come after the output that feeds `counter`."""

    def __init__(self, counter: StatsCounter) -> None:
        self._counter = counter
        self._diagrams: dict[int, Diagram] = {}

    def write(self, packets: list[Packet], shown: list[Packet]) -> None:
        for packet in shown:
            number, connection = packet.connection, self._counter.connections.get(packet.connection)
            if connection is None or connection.conversation.entered:
                self._diagrams.pop(number, None)
                continue
            if packet.frame == connection.first_frame and number not in self._diagrams:
                self._make_room()
                self._diagrams[number] = Diagram(connection.conversation, packet)
            if (diagram := self._diagrams.get(number)) and len(diagram.rows) < MAX_ROWS:
                diagram.add(_without_accounts(packet))

    def of_group(self, group: Group) -> tuple[Diagram, list[DiagramRow]] | None:
        """That of the first member whose join failed, if one is kept."""
        for each in group.members:
            is_failed_join = each.cause and (each.entered is False or each.cause in _CAUSES_IN_A_JOIN)
            if is_failed_join and (diagram := self._diagrams.get(each.connection)):
                return diagram, diagram.all_rows(Verdict(each.cause, each.at_fault, each.ending))
        return None

    def _make_room(self) -> None:
        """Of the older half, those stay that went a rare way."""
        if len(self._diagrams) < MAX_DIAGRAMS:
            return
        seen: Counter[object] = Counter()
        for number, diagram in [*self._diagrams.items()][: MAX_DIAGRAMS // 2]:
            close = diagram.conversation.close
            way = len(diagram.rows), diagram.is_answered, close and diagram.rows and diagram.rows[-1].text
            seen[way] += 1
            if seen[way] > 4 or len(seen) > MAX_DIAGRAMS // 16:
                del self._diagrams[number]


def _without_accounts(packet: Packet) -> Packet:
    """The page goes to strangers, so of a login it has only the name of the message."""
    names_account = GAME_OF_DIALECT[packet.dialect].names_account
    if not any(map(names_account, packet.messages)):
        return packet
    messages = [replace(each, fields={}) if names_account(each) else each for each in packet.messages]
    return replace(packet, messages=messages)
