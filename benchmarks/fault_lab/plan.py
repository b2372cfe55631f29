"""What a seed stands for: the server, the line, the player's script and the fault."""

from dataclasses import dataclass, replace
from random import Random

from benchmarks.fault_lab.packets import JOIN

# Seeds take these in turn, so that every run of 12 seeds has every kind.
KINDS = (
    "none", "loss", "size", "block", "mutation", "reject",
    "port", "stop", "none", "kill", "delay", "mutation",
)  # fmt: skip
PAIRS = (*[("teeworlds", "0.7"), ("ddnet", "ddnet")] * 2, ("ddnet", "0.7"), ("ddnet", "0.6.4"))
MAPS = ("dm1", "dm2", "ctf2", "ctf5")  # small, and both servers have them
TEEWORLDS_TIMEOUT = 10  # it has no setting


@dataclass(frozen=True)
class Fault:
    kind: str
    step: str = "play"  # "start", the request of the join that sets it off, or "play"
    offset: float = 0  # seconds from the step to the fault
    seconds: float | None = None  # None if it lasts
    senders: tuple[str, ...] = ()  # whose packets it hits, or the peer that is stopped or killed
    amount: float = 0  # the share that is lost, seconds of delay, the largest IP packet, or the new port
    message: str = ""  # the one that is mutated
    variant: str = ""  # the mutation, or the router's reason to reject


@dataclass(frozen=True)
class Plan:
    seed: int
    server: str
    dialect: str
    map: str
    timeout: int  # of both peers, in seconds
    latency: float  # each way
    downloads_map: bool
    uses_console: bool
    play_before: float  # seconds of play before the step "play"
    play_after: float
    captured_at: str
    fault: Fault


def plan_of(seed: int) -> Plan:
    random = Random(seed)
    server, dialect = random.choice(PAIRS)
    timeout = TEEWORLDS_TIMEOUT if server == "teeworlds" else random.randint(5, 8)
    latency, downloads_map = round(random.uniform(0.001, 0.04), 3), random.random() < 0.5
    requests = [*JOIN, *["request_map_data"] * downloads_map]
    kind = KINDS[seed % len(KINDS)]
    fault = _mutation(random, requests) if kind == "mutation" else _fault(random, kind, requests, latency)
    # A player who meets a lasting fault may say nothing more until the time-out. But a receiver sees that
    # a chunk is stuck only from a later chunk, so under those faults the player soon speaks again.
    longest = 3 if fault.seconds or kind in ("none", "mutation", "size") else timeout + 1
    never_arrives = fault.step == "start" and "client" in fault.senders  # the server's end may see nothing
    return Plan(
        seed,
        server,
        dialect,
        random.choice(MAPS),
        timeout,
        latency,
        downloads_map,
        uses_console=random.random() < (0.8 if kind == "size" else 0.15),
        play_before=round(random.uniform(1, 3), 2),
        play_after=round((fault.seconds or 0) + random.uniform(1.5, longest), 2),
        captured_at="client" if never_arrives else random.choice(("client", "server")),
        fault=fault,
    )


def _fault(random: Random, kind: str, requests: list[str], latency: float) -> Fault:
    sender = random.choice(("client", "server"))
    # These need a connection to act on.
    is_late = kind in ("size", "port") or (kind in ("stop", "kill") and sender == "client")
    step = random.choice(["play", random.choice([*requests, *["start"] * 2 * (not is_late)])])
    offset = 0 if step == "start" else round(random.uniform(0, 2 * latency), 3)
    fault = Fault(kind, step, offset, senders=(sender,))
    seconds = round(random.uniform(0.3, 3), 2) if random.random() < 0.2 else None
    match kind:
        case "loss":
            share = random.choice((0.1, 0.3, 0.6, 0.8, 0.9, 0.95))
            return replace(fault, amount=share, seconds=round(random.uniform(2, 14), 2))
        case "delay":
            delay = round(random.uniform(0.05, 0.8), 2)
            return replace(fault, amount=delay, seconds=round(random.uniform(2, 6), 2))
        case "size":  # a client's packets are small
            return replace(
                fault, amount=random.randint(200, 1200) if sender == "server" else random.randint(70, 160)
            )
        case "block":
            senders = ("client", "server") if random.random() < 0.33 else (sender,)
            return replace(fault, senders=senders, seconds=seconds)
        case "reject":
            return replace(fault, variant=random.choice(("prohibit", "unreachable")), seconds=seconds)
        case "port":
            return replace(fault, senders=("client",), amount=random.randint(61000, 65535))
        case "stop":
            return replace(fault, seconds=seconds)
        case "kill":
            return fault
    return Fault("none")


def _mutation(random: Random, requests: list[str]) -> Fault:
    message = random.choice([*requests, "info", "cl_start_info", "cl_say", "cl_say", "input"])
    variants = ["id", "append", "left-out"]
    if message != "input":
        variants += ["sequence", "sequence", "not-vital"]
    if message not in ("ready", "enter_game", "request_map_data"):  # these may have no body
        variants += ["bit", "byte", "cut"] * 2
    step = message if message in requests else "play"
    return Fault("mutation", step, message=message, variant=random.choice(variants))
