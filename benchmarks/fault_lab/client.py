"""A client and its player, who joins, plays, chats and leaves.

Source: the behaviour of src/engine/client/client.cpp and src/game/client/components/controls.cpp of
Teeworlds 0.7.5 and DDNet 16.4.
"""

import asyncio
import socket
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from random import Random
from time import monotonic
from typing import Any

from benchmarks.fault_lab.connection import Connection
from benchmarks.fault_lab.mutations import Change
from benchmarks.fault_lab.network import ADDRESSES
from benchmarks.fault_lab.packets import JOIN
from benchmarks.fault_lab.plan import Plan
from benchmarks.fault_lab.servers import PASSWORD, PORT, RCON_PASSWORD

FIRST_LINE, LAST_LINE = "hello all", "bye for now"
TICK = 0.02
_INPUT_AFTER = 0.04  # without a change of keys
_PREDICTION_MARGIN, _MOST_TICKS_AHEAD = 0.01, 50
_PATIENCE = 3  # seconds beyond the time-out, after which the player stops waiting and disconnects


class Client:
    def __init__(self, plan: Plan, udp: socket.socket, on_step: Callable[[str], None]) -> None:
        self.plan, self.dialect, self._udp, self._on_step = plan, plan.dialect, udp, on_step
        self._random = Random(f"client {plan.seed}")
        self.connection = Connection(
            plan.dialect,
            plan.timeout,
            self._random.randbytes(4).hex(),
            lambda data: udp.sendto(data, (ADDRESSES["server"], PORT)),
        )
        self.layers = self.connection.layers
        self.mutations: dict[str, Change] = {}  # each is for the next message of that name
        self.has_finished = self._is_stopped = False
        self._heard: set[str] = set()
        self._map: Any = None
        self._map_chunks = self._map_bytes = 0
        self._parts: defaultdict[int, set[int]] = defaultdict(set)
        self._snapshots: dict[int, float] = {}  # when each tick's came
        self._acked_tick = -1
        self._clock = 0.0  # the predicted game time, less ours
        self._clock_at_input: dict[int, float] = {}
        self._predicted_tick, self._last_input = 0, 0.0
        self._keys = {"direction_": 0, "jump": 0, "hook": 0}

    async def run(self) -> None:
        self.resume()
        self._on_step("start")
        self.connection.request()
        script = asyncio.create_task(self._play())
        while self.connection.state != "closed" and not script.done():
            if not self._is_stopped:
                self._send_input()
                self.connection.update()
            await asyncio.sleep(TICK - (monotonic() + self._clock) % TICK)
        script.cancel()
        with suppress(asyncio.CancelledError, TimeoutError):
            await script
        self.connection.close()

    def stop(self) -> None:
        self._is_stopped = True
        asyncio.get_running_loop().remove_reader(self._udp)

    def resume(self) -> None:
        self._is_stopped = False
        asyncio.get_running_loop().add_reader(self._udp, self._receive)

    async def _play(self) -> None:
        new, plan = self.layers, self.plan
        random = Random(f"player {plan.seed}")  # its own, for timing decides how often the keys draw
        await self._until(lambda: self.connection.state == "online")
        if self.dialect == "ddnet":
            version = {"ddnet_version": 16040, "ddnet_version_string": "DDNet 16.4"}
            self.connection.queue(self.connection.draft(new.ClientVersion(**version), is_vital=True))
        await self._ask(new.Info(password=PASSWORD))
        if plan.downloads_map:
            self._request_map_data()
            while (received := self._map_bytes) < self._map.size:
                await self._until(lambda: self._map_bytes > received)
        await self._ask(new.Ready())
        await self._ask(new.ClStartInfo(name_=f"tee{plan.seed}", country=-1, **self._skin()))
        await self._ask(new.EnterGame())
        await self._say(FIRST_LINE)
        await self._pause(plan.play_before)
        self._on_step("play")
        await self._pause(random.uniform(0.2, 0.6))
        self._send(new.ClSay(message=" ".join(["nice shot"] * random.randint(1, 12))))
        if plan.uses_console:  # the server then sends its commands, in large packets
            wish = {} if self.dialect == "0.7" else {"name_": "", "request_commands": 1}
            self._send(new.RconAuth(password=RCON_PASSWORD, **wish))
        await self._pause(plan.play_after)
        await self._say("good game")
        await self._say(LAST_LINE)  # so in the log, this line shows that both ways worked to the end
        self.has_finished = True

    def _skin(self) -> dict[str, Any]:
        if self.dialect != "0.7":
            return {"skin": "default"}
        return {"skin_part_names": ["standard", "", "", "standard", "standard", "standard"]}

    async def _until(self, is_done: Callable[[], bool]) -> None:
        async with asyncio.timeout(self.plan.timeout + _PATIENCE):
            while self._is_stopped or not is_done():
                await asyncio.sleep(TICK)

    async def _pause(self, seconds: float) -> None:
        await asyncio.sleep(seconds)
        await self._until(lambda: True)

    async def _ask(self, request: Any) -> None:
        self._send(request)
        await self._until(lambda: JOIN[request.wire_name] in self._heard)

    async def _say(self, line: str) -> None:
        self._send(self.layers.ClSay(message=line))
        await self._until(lambda: line in self._heard)

    def _send(self, message: Any, is_vital: bool = True) -> None:
        self._on_step(message.wire_name)
        draft = self.connection.draft(message, is_vital)
        if mutate := self.mutations.pop(message.wire_name, None):
            mutate(draft, self)
        if draft.message is not None:
            self.connection.queue(draft)
            self.connection.flush()

    def _receive(self) -> None:
        for name, message in self.connection.receive(self._udp.recv(2048)):
            if name in ("snap", "snap_single", "snap_empty"):
                self._on_snapshot(name, message)
                continue
            self._heard.add(message.message.decode(errors="replace") if name == "sv_chat" else name)
            if name == "map_change":
                self._map = message
            elif name == "map_data":
                self._on_map_data(message)
            elif name == "input_timing" and message.input_pred_tick in self._clock_at_input:
                too_early = message.time_left / 1000 - _PREDICTION_MARGIN
                self._clock += (self._clock_at_input[message.input_pred_tick] - too_early - self._clock) / 4

    def _request_map_data(self) -> None:
        self._send(self.layers.RequestMapData(**{} if self.dialect == "0.7" else {"chunk": self._map_chunks}))

    def _on_map_data(self, message: Any) -> None:
        is_07 = self.dialect == "0.7"
        if not self.plan.downloads_map or not (is_07 or message.chunk == self._map_chunks):
            return
        self._map_chunks += 1
        self._map_bytes += len(message.data)
        per_request = self._map.num_response_chunks_per_request if is_07 else 1
        if self._map_bytes < self._map.size and self._map_chunks % per_request == 0:
            self._request_map_data()

    def _on_snapshot(self, name: str, message: Any) -> None:
        tick, base = message.tick, message.tick - message.delta_tick
        if name == "snap":
            self._parts[tick].add(message.part)
            if len(self._parts[tick]) < message.num_parts:
                return
        if base >= 0 and base not in self._snapshots:
            self._acked_tick = -1  # asks for a whole snapshot
            return
        self._snapshots[tick], self._acked_tick = monotonic(), tick
        if len(self._snapshots) == 2:  # the game starts with the second
            self._clock = tick * TICK - monotonic()
            self._heard.add("snap")

    def _send_input(self) -> None:
        """Without snapshots the prediction stops after a second, and the inputs stop with it."""
        if len(self._snapshots) < 2:
            return
        now, newest = monotonic(), next(reversed(self._snapshots))
        tick = int((now + self._clock) / TICK) + 1
        if tick > newest + _MOST_TICKS_AHEAD:
            self._clock = newest * TICK - now
            return
        if tick <= self._predicted_tick:
            return
        self._predicted_tick = tick
        if self._random.random() < 0.05:
            self._keys = {key: self._random.randint(-(key == "direction_"), 1) for key in self._keys}
        elif now - self._last_input <= _INPUT_AFTER:
            return
        self._last_input, self._clock_at_input[tick] = now, self._clock
        keys = self.layers.PlayerInput(target_x=100, player_flags=int(self.dialect != "0.7"), **self._keys)
        message = self.layers.Input(ack_snapshot=self._acked_tick, intended_tick=tick, input=keys)
        if self.dialect == "0.7":
            message.ping_correction = int((now - self._snapshots.get(self._acked_tick, now)) * 1000)
        self._send(message, is_vital=False)
