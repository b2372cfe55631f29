"""A Teeworlds game over a path of known delay and loss, captured at any point of it."""

import heapq
import random
from itertools import count

from tests.support.scripted_games import Capture, Client, DDNetClient, system

TICK = 0.02


class SimulatedGame:
    """`ping` is a function of the time. `position` runs from 0 at the server to 1 at the client.

    Packets are lost at the middle of the path. `frozen` gives each side's periods of silence.
    """

    def __init__(
        self, ping, position, *, is_07=False, loss=0.0, seconds=12, frozen=(), input_gaps=(0.04, 0.06)
    ):
        self.ping, self.position, self.is_07, self.loss, self.frozen = ping, position, is_07, loss, frozen
        self.chance, self.events, self.order = random.Random(1), [], count()
        self.capture = Capture()
        self.client = (Client if is_07 else DDNetClient)(self.capture)
        self.capture.frames.clear()  # the capture starts in the running game
        self.newest, self.newest_arrival, self.acknowledged, self.timings = -1, 0.0, -1, []
        for tick in range(50, round((1 + seconds) / TICK), 2):
            self.at(tick * TICK, self.send_snapshot, tick)
        time = 1.013 + ping(0)
        while time < 1 + seconds:
            self.at(time, self.send_input)
            time += self.chance.choice(input_gaps)
        while self.events:
            self.now, _, action, arguments = heapq.heappop(self.events)
            action(*arguments)

    def at(self, time, action, *arguments):
        heapq.heappush(self.events, (time, next(self.order), action, arguments))

    def send(self, side, messages, on_arrival, *arguments):
        if any(who == side and start <= self.now - 1 < end for who, start, end in self.frozen):
            return
        one_way, is_lost = self.ping(self.now - 1) / 2, self.chance.random() < self.loss
        way_to_capture = self.position if side == "server" else 1 - self.position
        if not is_lost or way_to_capture < 0.5:
            self.at(self.now + one_way * way_to_capture, self.record, side == "client", messages)
        if not is_lost:
            self.at(self.now + one_way, on_arrival, *arguments)

    def record(self, is_sent, messages):
        shift = 6 if self.is_07 else 4
        chunks = b"".join(bytes(divmod(len(each), 1 << shift)) + each for each in messages)
        header = bytes([0, 0, len(messages)])
        token = b"your" if is_sent else b"mine"
        self.capture.now = self.now - 0.001
        self.client.datagram(is_sent, header + token + chunks if self.is_07 else header + chunks + b"ours")

    def send_snapshot(self, tick):
        snapshot = system(7 if self.is_07 else 6, tick, tick - self.acknowledged)
        messages, self.timings = [*self.timings, snapshot], []
        self.send("server", messages, self.receive_snapshot, tick)

    def receive_snapshot(self, tick):
        if tick > self.newest:
            self.newest, self.newest_arrival = tick, self.now

    def send_input(self):
        intended = round((self.now + self.ping(self.now - 1) / 2) / TICK) + 2
        held = [round((self.now - self.newest_arrival) * 1000)] if self.is_07 else []
        message = system(20 if self.is_07 else 16, self.newest, intended, 40, 0, 1, *[0] * 8, *held)
        self.send("client", [message], self.receive_input, self.newest, intended)

    def receive_input(self, acknowledged, intended):
        self.acknowledged = acknowledged
        self.timings.append(
            system(10 if self.is_07 else 9, intended, round((intended * TICK - self.now) * 1000))
        )
