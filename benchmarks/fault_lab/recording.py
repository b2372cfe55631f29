"""Plays a seed's session, injects its fault, and writes the capture, the server's log and the truth."""

import asyncio
import gc
import json
import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from random import Random

from scapy.data import DLT_RAW_ALT
from scapy.utils import RawPcapWriter

from benchmarks.fault_lab import servers
from benchmarks.fault_lab.client import Client
from benchmarks.fault_lab.mutations import random_change
from benchmarks.fault_lab.network import NetworkPath, host, rejecting_router
from benchmarks.fault_lab.plan import Plan, plan_of
from benchmarks.fault_lab.truth import DROP, truth_of

ATTEMPTS = 6
LONGEST_WAIT = 0.08  # for a processor; from 150 ms a pause is a hitch, which no plan asked for
_WATCH_INTERVAL = 0.04
_DDNET_SETTINGS = ("sv_vanilla_antispoof 0", "loglevel 3")  # from that level it logs whom it drops
_WARM_UP = 0.5  # a server listens before it has set up its game


class Disturbed(Exception):
    """Something other than the plan's fault acted on the session."""


class Session:
    def __init__(
        self,
        plan: Plan,
        links: dict[str, int],
        udp: socket.socket,
        server: subprocess.Popen[bytes],
        home: Path,
    ) -> None:
        self.plan, self._udp, self._server, self._home = plan, udp, server, home
        self.path = NetworkPath(plan, links)
        self.client = Client(plan, udp, self._on_step)
        self.fault_time: float | None = None
        self._is_set_off = False
        self._errors: list[BaseException] = []

    async def run(self) -> None:
        asyncio.get_running_loop().set_exception_handler(
            lambda _, context: self._errors.append(context.get("exception") or RuntimeError(context))
        )
        ending = asyncio.create_task(self._play_to_end())
        waited = self._server_wait()
        while not ending.done():
            due, waited_before = time.monotonic() + _WATCH_INTERVAL, waited
            await asyncio.sleep(_WATCH_INTERVAL)
            waited = self._server_wait()
            if self._errors:  # an error in a callback is the lab's own, and must not pass for a fault
                raise self._errors[0]
            if (wait := max(time.monotonic() - due, waited - waited_before)) > LONGEST_WAIT:
                raise Disturbed(f"the machine held it up for {wait * 1000:.0f} ms")
        await ending

    def _server_wait(self) -> float:
        """The seconds for which the server has been ready to run, and had no processor."""
        if self._server.returncode is not None:
            return 0
        return int(Path(f"/proc/{self._server.pid}/schedstat").read_text().split()[1]) / 1e9

    async def _play_to_end(self) -> None:
        await self.client.run()
        fault = self.plan.fault
        is_server_gone = fault.kind in ("stop", "kill") and fault.senders == ("server",) and not fault.seconds
        never_joined = fault.step == "start" and "client" in fault.senders and not fault.seconds
        deadline = time.monotonic() + (0 if is_server_gone or never_joined else self.plan.timeout + 2)
        while time.monotonic() < deadline and not DROP.search(servers.read_log(self._home)):
            await asyncio.sleep(0.2)
        await asyncio.sleep(0.3)  # for the packets that are on their way

    def _on_step(self, step: str) -> None:
        fault = self.plan.fault
        if step != fault.step or self._is_set_off or fault.kind == "none":
            return
        self._is_set_off = True
        if fault.offset:
            asyncio.get_running_loop().call_later(fault.offset, self._inject)
        else:
            self._inject()

    def _inject(self) -> None:
        fault, loop = self.plan.fault, asyncio.get_running_loop()
        self.fault_time = time.time()
        match fault.kind, fault.senders:
            case "mutation", _:
                change = random_change(fault.variant, Random(f"mutation {self.plan.seed}"))
                self.client.mutations[fault.message] = change
            case "kill", ("server",):
                self._server.kill()
                self._server.wait()
            case "stop", ("server",):
                self._server.send_signal(signal.SIGSTOP)
            case (("stop" | "kill"), _):
                self.client.stop()
                if not fault.seconds:
                    self.client.connection.state = "closed"
                if fault.kind == "kill":
                    loop.call_soon(self._udp.close)
            case _:
                self.path.is_faulty = True
        if fault.seconds:
            loop.call_later(fault.seconds, self._repair)

    def _repair(self) -> None:
        self.path.is_faulty = False
        self._server.send_signal(signal.SIGCONT)
        self.client.resume()


@contextmanager
def _waking_on_time(server: int) -> Iterator[None]:
    """The lowest real-time priority, where it is allowed. Both processes mostly sleep."""
    with suppress(PermissionError):
        for process in (0, server):
            os.sched_setscheduler(process, os.SCHED_RR, os.sched_param(1))
    try:
        yield
    finally:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


def _play(plan: Plan) -> tuple[Session, str]:
    """The finished session, and the server's log."""

    async def run() -> Session:
        session = Session(plan, links, udp, server, home)
        await session.run()
        return session

    with ExitStack() as stack:
        home, links = Path(stack.enter_context(tempfile.TemporaryDirectory())), {}
        if plan.fault.kind == "reject":
            links["router"] = stack.enter_context(rejecting_router(plan.fault.variant))
        links["client"] = stack.enter_context(host("client"))
        udp = stack.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
        udp.setblocking(False)
        links["server"] = stack.enter_context(host("server"))
        settings = [f"conn_timeout {plan.timeout}", *_DDNET_SETTINGS] if plan.server == "ddnet" else []
        server = stack.enter_context(servers.running(plan.server, home, plan.map, *settings))
        gc.freeze()  # a full collection would hold the session up
        time.sleep(_WARM_UP)
        stack.enter_context(_waking_on_time(server.pid))
        return asyncio.run(run()), servers.read_log(home)


def _record_once(plan: Plan, folder: Path) -> str:
    session, log = _play(plan)
    truth = truth_of(plan, log)
    on_path = truth.at_fault == "path"
    has_acted = session.path.packets_hit if on_path else session.fault_time and not session.client.mutations
    if truth.outcome != "healthy" and not has_acted:
        raise Disturbed(f"it {truth.outcome} without a fault; the log ends:\n{log[-600:]}")
    if (truth.outcome == "healthy") != session.client.has_finished:
        raise Disturbed(f"the log says {truth.outcome}, and the client disagrees")
    stem = folder / f"{plan.seed:04}"
    with RawPcapWriter(f"{stem}.pcap", linktype=DLT_RAW_ALT) as capture:
        capture.write_header(None)
        for moment, packet in session.path.captured:
            capture.write_packet(packet, sec=int(moment), usec=int(moment % 1 * 1e6))
    stem.with_suffix(".log").write_text(log)
    injected = {"fault_time": session.fault_time, "packets_hit": session.path.packets_hit}
    stem.with_suffix(".json").write_text(
        json.dumps(asdict(truth) | injected | {"plan": asdict(plan)}, indent=2)
    )
    return truth.outcome


def _record(folder: Path, seed: int) -> tuple[int, str | None, list[str]]:
    disturbances: list[str] = []
    while len(disturbances) < ATTEMPTS:
        try:
            return seed, _record_once(plan_of(seed), folder), disturbances
        except Disturbed as disturbance:
            disturbances.append(str(disturbance))
    return seed, None, disturbances


def record(seeds: Iterable[int], folder: Path, jobs: int) -> Iterator[tuple[int, str | None, list[str]]]:
    """Each seed, its outcome, and why it was played again. The outcome is None if no attempt was clean."""
    folder.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(jobs, get_context("fork")) as workers:
        yield from workers.map(partial(_record, folder), seeds)
