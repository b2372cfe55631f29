"""`stats` as an output of the pipeline."""

from twdissect.engine.flow import Context
from twdissect.engine.pipeline import Output
from twdissect.model.records import Packet
from twdissect.outputs.stats.counter import StatsCounter


class StatsOutput(Output):
    def __init__(self, counter: StatsCounter) -> None:
        self._counter = counter

    def start(self, context: Context) -> None:
        self._counter.listen(context)
        context.on_junk = None if self._counter.expression else self._counter.add_junk

    def write(self, packets: list[Packet], shown: list[Packet]) -> None:
        self._counter.add_all(packets, shown)
