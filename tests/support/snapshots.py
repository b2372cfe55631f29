"""Snapshot deltas written out by hand, and games that send them."""

from tests.support import ROOT
from tests.support.teeworlds import Game
from twdissect.games.teeworlds.codec.packing import pack_ints
from twdissect.layers import v06

DATA = ROOT / "tests/data/snapshots"
FLAG, UNSIZED = 5, 50  # item types: x, y and team in every dialect; and one that nobody knows


def delta(*items, removed=()):
    return pack_ints([len(removed), len(items), 0, *removed, *(number for item in items for number in item)])


def snap(game, tick, base, data, crc):
    return game.server(game.chunk(v06.SnapSingle(tick=tick, delta_tick=tick - base, crc=crc, data=data)))


def part(game, index, count, data, tick=10, crc=6):
    message = v06.Snap(tick=tick, delta_tick=tick + 1, num_parts=count, part=index, crc=crc, data=data)
    return game.server(game.chunk(message))


def started(dialect="0.7"):
    return snap(Game(dialect), 10, -1, delta([FLAG, 0, 1, 2, 0], [FLAG, 1, 5, 5, 1]), 14)


def last_snapshot(game, **settings):
    return game.last(**settings).messages[0].snapshot
