"""Scrubbing changes no note of a generated Teeworlds session, and leaves no player's name in it."""

import io
import random
import struct

import pytest

import twdissect
from tests.support.saving import save
from tests.support.scripted_games import Capture, signed
from tests.support.teeworlds import Game, each_dialect
from twdissect.fields.registry import DEFAULT
from twdissect.games.teeworlds.codec.deltas import make_delta
from twdissect.games.teeworlds.codec.item_table import ItemTable
from twdissect.games.teeworlds.layers.deltas import agreed_sizes
from twdissect.games.teeworlds.layers.fields import uuid_of

SEEDS = range(8)
PART_SIZE = 900
EX, FLAG, CLIENT_INFO, MODS_TYPE, UUID_TYPE = 0, 5, 11, 60, 0x7FFF
KNOWN_UUID, UNKNOWN_UUID = (
    struct.unpack(">4i", uuid_of(name)) for name in ("spec-char@netobj.ddnet.tw", "a@mod")
)
LINES = [b"hello Qq", b"  ", b"/login Qq", b"caf\xe9 Qq", "café Qq".encode()]


def words(text, count):
    return struct.unpack(f">{count}i", bytes(byte ^ 128 for byte in text.ljust(count * 4 - 1, b"\0")) + b"\0")


class Session:
    """A server whose players come, go and rename, seen over a path that loses, repeats and reorders."""

    def __init__(self, dialect, seed):
        self.chance = random.Random(f"{dialect} {seed}")
        self.game, self.sizes = Game(dialect).enter(), agreed_sizes(DEFAULT, dialect)
        self.items, self.sent = {}, {-1: {}}
        joined = len(self.game.sent)
        for player in range(self.chance.choice([1, 3, 14])):
            self.rename(player)
        for tick in range(102, 162, 2):
            self.play()
            self.snapshot(tick)
        self.datagrams = self.over_path(self.game.sent[:joined], self.game.sent[joined:], seed)

    def rename(self, player):
        """A short name that changes by one letter makes a smaller difference than its pseudonym."""
        name = b"Qq" + b"abcdefghijkl"[: self.chance.choice([0, 1, 12])] + self.chance.choice([b"a", b"b"])
        if self.game.dialect == "0.7":
            self.game.server(self.game.layers.SvClientInfo(client_id=player, name_=name, country=276))
        else:
            looks = *words(b"clan", 3), 276, *words(b"default", 6), 1, 65408, 65408
            self.items[CLIENT_INFO << 16 | player] = *words(name, 4), *looks

    def play(self):
        chance, items, game = self.chance, self.items, self.game
        if chance.random() < 0.4:
            self.rename(chance.randrange(4))
        if chance.random() < 0.2:
            items.pop(CLIENT_INFO << 16 | chance.randrange(4), None)
        for type_id, size in (FLAG, 3), (MODS_TYPE, 2), (UUID_TYPE, 2):
            key = type_id << 16 | chance.randrange(2)
            if chance.random() < 0.3:
                items[key] = tuple(chance.randrange(100_000) for _ in range(size))
            elif chance.random() < 0.1:
                items.pop(key, None)
        if chance.random() < 0.2:  # the type of items that stay as they are is named, renamed or forgotten
            items[EX << 16 | UUID_TYPE] = chance.choice([KNOWN_UUID, UNKNOWN_UUID])
        elif chance.random() < 0.1:
            items.pop(EX << 16 | UUID_TYPE, None)
        if chance.random() < 0.3:
            line = game.layers.ClSay(message=chance.choice(LINES))
            game.client(line)
            if chance.random() < 0.3:
                game.client(game.chunk(line, sequence=game.sequence[True], resend=1))

    def snapshot(self, tick):
        chance, game = self.chance, self.game
        base = chance.choice([*self.sent][-3:] * 4 + [*self.sent][-6:] + [-1])
        delta = self.delta_from(base)
        if delta and chance.random() < 0.3:  # flags fill its last part to the brim
            flags = (key for key in range(FLAG << 16 | 10, FLAG << 16 | 0xFFFF) if key not in self.items)
            for key in [next(flags) for _ in range((-len(delta) % PART_SIZE - 1) // 18)]:
                self.items[key] = (2**30,) * 3
            delta = self.delta_from(base)
        self.sent[tick] = dict(self.items)
        crc = signed(sum(map(sum, self.items.values())) + (chance.random() < 0.05))
        self.items = {key: each for key, each in self.items.items() if key >> 16 != FLAG or key & 0xFFFF < 10}
        ticks = {"tick": tick, "delta_tick": tick - base}
        parts = [delta[at : at + PART_SIZE] for at in range(0, len(delta), PART_SIZE)]
        messages = [
            game.layers.Snap(**ticks, crc=crc, num_parts=len(parts), part=index, data=part)
            for index, part in enumerate(parts)
        ]
        if not parts and chance.random() < 0.5:
            messages = [game.layers.SnapEmpty(**ticks)]
        elif len(parts) < 2:
            messages = [game.layers.SnapSingle(**ticks, crc=crc, data=delta)]
        for message in messages:
            game.server(game.chunk(message), **chance.choice([{}, {"flags": "compression"}]))

    def delta_from(self, base):
        return make_delta(ItemTable(self.sent[base]), ItemTable(self.items), self.sizes)

    def over_path(self, join, play, seed):
        """Even seeds lose nothing, so that most of their snapshots have a base. Seed 7 starts mid-game."""
        chance, arrivals = self.chance, []
        for place, datagram in enumerate(play):
            for _ in range(chance.choices([0, 1, 2], [seed % 2, 20, 1])[0]):
                arrivals.append((place + chance.choices([0, 2.5], [9, 1])[0], datagram))
        arrived = [datagram for _, datagram in sorted(arrivals, key=lambda each: each[0])]
        return arrived[10:] if seed % 8 == 7 else join + arrived


def before_and_after(datagrams):
    capture = Capture()
    for each in datagrams:
        capture.add((each.src, each.sport), (each.dst, each.dport), each.payload)
    files = capture.pcap(), save(capture.pcap(), "--scrub")[0]
    return [list(twdissect.read(io.BytesIO(data), show_secrets=True)) for data in files]


def findings(packets):
    return [
        (
            [(note.code, note.field) for note in each.notes],
            [m.snapshot and m.snapshot.crc_ok for m in each.messages],
        )
        for each in packets
    ]


def shown_texts(packets):
    messages = [message for packet in packets for message in packet.messages]
    items = [item for message in messages if message.snapshot for item in message.snapshot.items]
    return repr([each.fields for each in messages + items])


@each_dialect
@pytest.mark.parametrize("seed", SEEDS)
def test_scrubbing_changes_no_note(dialect, seed):
    before, after = before_and_after(Session(dialect, seed).datagrams)
    assert findings(after) == findings(before)
    assert "Qq" in shown_texts(before)
    assert "Qq" not in shown_texts(after)
    assert "'country': 276" not in shown_texts(after)


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1)])
def test_an_item_for_which_a_delta_has_no_room_goes_into_the_next(order):
    game, key = Game("ddnet").enter(), UUID_TYPE << 16
    flags = {FLAG << 16 | index: (2**30,) * 3 for index in range(51)}
    states = [{}, {key: (2**30, 2**30)}]
    states.append(states[1] | flags | {EX << 16 | UUID_TYPE: KNOWN_UUID})
    states.append(states[2] | {FLAG << 16: (1, 2, 3)})
    for step in order:
        delta = make_delta(
            ItemTable(states[step]), ItemTable(states[step + 1]), agreed_sizes(DEFAULT, "ddnet")
        )
        assert step != 1 or PART_SIZE - 10 < len(delta) <= PART_SIZE
        tick, crc = 102 + 2 * step, signed(sum(map(sum, states[step + 1].values())))
        game.server(
            game.chunk(game.layers.SnapSingle(tick=tick, delta_tick=2 if step else 103, crc=crc, data=delta))
        )
    before, after = before_and_after(game.sent)
    assert findings(after) == findings(before)
    snapshots = {each.messages[0].snapshot.tick: each.messages[0].snapshot for each in after[-3:]}
    assert [snapshots[tick].state.items[key] for tick in (104, 106)] == [(0, 0), (2**30, 2**30)]
