"""`export positions`: each player's track, as CSV."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from twdissect.engine.extractor import Unreadable
from twdissect.model.records import Packet
from twdissect.outputs.export.csv_cells import number_cell, text_cell, time_cell
from twdissect.outputs.export.extractors import PacketTest, with_extractors

HEADER = "time,tick,connection,id,player,x,y\n"


def position_rows(
    packets: Iterable[Packet], warn: Callable[[str], None], matches: PacketTest | None = None
) -> Iterator[str]:
    left_out: Counter[str] = Counter()
    for packet, connection, is_chosen in with_extractors(packets, warn, matches):
        time = time_cell(packet.time)
        for found in connection.extractor.positions(packet):
            if not is_chosen:
                continue
            if isinstance(found, Unreadable):
                left_out[found.what] += 1
            else:
                yield (
                    f"{time},{number_cell(found.tick)},{packet.connection},{number_cell(found.id)},"
                    f"{text_cell(found.player)},{found.x:d},{found.y:d}\n"
                )
    for what, count in left_out.items():
        warn(f"no positions from {what}: {count:,}")
