"""Live, in a network namespace of each test's own."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from subprocess import DEVNULL, PIPE

import pytest

import twdissect
from tests.support import CAPTURES, COMMAND, needs, run, run_json
from tests.support.frames import CLOSE
from twdissect.capture.files import read_files
from twdissect.capture.records import CaptureCounters
from twdissect.layers import Chunk07, Control, Header07, v07

pytestmark = pytest.mark.usefixtures("namespace")

ADDRESS = ("127.0.0.1", 8303)
SERVER = shutil.which("teeworlds-server", path=f"{os.environ.get('PATH')}:/usr/games")


@contextmanager
def started(command, **details):
    with subprocess.Popen(command, **details) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def sniffing(*options):
    with started(
        [*COMMAND, "sniff", "--duration", "30", *options], stdout=PIPE, stderr=PIPE, text=True
    ) as sniffer:
        assert sniffer.stderr.readline().startswith("twdissect: listening on")
        yield sniffer


def send(*payloads):
    with (
        socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as server,
        socket.socket(type=server.type) as client,
    ):
        server.bind(ADDRESS)
        for payload in payloads:
            client.sendto(payload, ADDRESS)


class Client:
    """Just enough of a 0.7 client to join a game, built from our own layers."""

    TOKEN = "0badcafe"

    def __init__(self, connection):
        self.connection = connection
        self.servers_token, self.sequence, self.ack = "ffffffff", 0, 0

    def control(self, message):
        self.connection.send(bytes(Header07(token=self.servers_token) / Control() / message))

    def vital(self, message):
        self.sequence += 1
        header = Header07(token=self.servers_token, ack=self.ack)
        self.connection.send(bytes(header / Chunk07(vital=1, sequence=self.sequence) / message))

    def wait_for(self, name):
        while True:
            messages = twdissect.decode(self.connection.recv(2048), dialect="0.7").messages
            self.ack = max([self.ack, *(message.sequence or 0 for message in messages)])
            for message in messages:
                if message.name == name:
                    return message

    def join(self, name):
        self.control(v07.TokenMessage(response_token=self.TOKEN))
        self.servers_token = self.wait_for("token").fields["response_token"]
        self.control(v07.Connect(response_token=self.TOKEN))
        self.wait_for("connect_accept")
        for request, answer in [
            (v07.Info(), "map_change"),
            (v07.Ready(), "con_ready"),
            (v07.ClStartInfo(name_=name), "sv_ready_to_enter"),
            (v07.EnterGame(), "snap_single"),
        ]:
            self.vital(request)
            self.wait_for(answer)


@needs("jq")
@pytest.mark.skipif(not SERVER, reason="needs teeworlds-server")
def test_a_real_servers_echo_reaches_jq(tmp_path):
    query = '.messages[] | select(.name == "sv_chat" and .fields.client_id >= 0) | .fields.message'
    server_command = [SERVER, "sv_register 0", "sv_map dm1"]
    with (
        started(server_command, stdout=DEVNULL, cwd=tmp_path, env={"HOME": str(tmp_path)}),
        sniffing("-i", "lo", "--json", "--fail-on", "warning") as sniffer,
        started(["jq", "--unbuffered", "-r", query], stdin=sniffer.stdout, stdout=PIPE, text=True) as jq,
        socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as connection,
    ):
        while ":8303 " not in subprocess.run(["ss", "-uln"], capture_output=True, text=True).stdout:
            assert sniffer.poll() is None
        connection.connect(ADDRESS)
        connection.settimeout(10)
        client = Client(connection)
        client.join("tester")
        client.vital(v07.ClSay(message="hello from the layers"))
        assert jq.stdout.readline() == "hello from the layers\n"
        sniffer.send_signal(signal.SIGINT)
        assert sniffer.wait() == 0


@pytest.mark.parametrize("interface", ["lo", "any"])
def test_each_packet_is_shown_once_until_the_count(interface):
    with sniffing("-i", interface, "--json", "-c", "2") as sniffer:
        send(CLOSE, CLOSE[:-1] + b"\0", CLOSE)
        shown, summary = sniffer.communicate()
    assert [json.loads(line)["messages"][0]["name"] for line in shown.splitlines()] == ["close", "keep_alive"]
    assert summary.endswith("2 shown, 0 dropped by the kernel\n")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_a_whole_file(tmp_path, number):
    with sniffing("-i", "lo", "--brief", "-w", tmp_path / "saved.pcap") as sniffer:
        send(CLOSE)
        assert "close" in sniffer.stdout.readline()
        send(CLOSE)
        sniffer.send_signal(number)
        assert (sniffer.wait(), sniffer.stderr.read()) == (
            0, "twdissect: 2 packets seen, 2 shown, 0 dropped by the kernel\n"
        )  # fmt: skip
    assert len(run_json("read", tmp_path / "saved.pcap")) == 2


def test_metin2_is_sniffed_too():
    greeting = next(twdissect.read(CAPTURES / "metin2_xtea_session.pcap")).wire
    with (
        sniffing("-i", "lo", "--json") as sniffer,
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()),
        server.accept()[0] as accepted,
    ):
        accepted.sendall(greeting)
        packet = json.loads(sniffer.stdout.readline())
    assert (packet["game"], packet["messages"][0]["name"]) == ("metin2", "phase")


def test_a_duration_ends_it():
    assert run("sniff", "-i", "lo", "--duration", 0).stderr.endswith(
        "0 packets seen, 0 shown, 0 dropped by the kernel\n"
    )


def test_interfaces_are_listed():
    assert "127.0.0.1" in next(
        line for line in run("sniff", "-D").stdout.splitlines() if line.startswith("lo ")
    )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_quiet_rotation_loses_no_packet(tmp_path, number):
    sent = [b"%100d" % count for count in range(1000)]
    with sniffing("-i", "lo", "-q", "-w", tmp_path / "saved", "-C", "0.02") as sniffer:
        send(*sent)
        sniffer.send_signal(number)
        assert sniffer.communicate() == (
            "",
            "twdissect: 1,000 packets seen, 0 shown, 0 dropped by the kernel\n",
        )
    files = sorted(tmp_path.iterdir())
    assert [file.name for file in files] == ["saved", *(f"saved{count}" for count in range(1, 8))]
    assert [each.payload for each in read_files(files, CaptureCounters())] == sent


def test_so_many_periods_end_the_capture(tmp_path):
    run("sniff", "-i", "lo", "-q", "-w", tmp_path / "%Y.pcap", "-G", 1, "-W", 1)
    assert [file.name for file in tmp_path.iterdir()] == [time.strftime("%Y.pcap")]


def test_standard_output_carries_pcap_to_a_reader_until_it_leaves():
    with (
        sniffing("-i", "lo", "-w", "-") as sniffer,
        started([*COMMAND, "read", "-", "--brief"], stdin=sniffer.stdout, stdout=PIPE, text=True) as reader,
    ):
        sniffer.stdout.close()
        send(CLOSE)
        assert "close" in reader.stdout.readline()
        reader.kill()
        reader.wait()
        send(CLOSE)
        assert sniffer.stderr.read() == "twdissect: 2 packets seen, 0 shown, 0 dropped by the kernel\n"
        assert sniffer.wait() == 0


def test_quiet_stops_at_a_packet_that_the_filter_matches():
    with sniffing("-i", "lo", "-q", "-c", "1", "-Y", "close") as sniffer:
        send(CLOSE[:-1] + b"\0", CLOSE)
        assert sniffer.communicate() == (
            "",
            "twdissect: 2 packets seen, 1 matched, 0 dropped by the kernel\n",
        )


def test_quiet_counts_frames(tmp_path):
    with sniffing("-i", "lo", "-q", "-c", "2", "-w", tmp_path / "saved") as sniffer:
        send(b"one", b"two", b"three")
        assert sniffer.wait() == 0
    assert [each.payload for each in read_files([tmp_path / "saved"], CaptureCounters())] == [b"one", b"two"]


@pytest.mark.parametrize(
    ("options", "exit_code"),
    [
        ([], 2),
        (["-i", "eth9"], 1),
        (["-i", "lo", "-f", "udp prot"], 1),
        (["-i", "lo", "-C", "1"], 2),
        (["-i", "lo", "-w", "-", "-G", "1"], 2),
        (["-i", "lo", "-w", "/", "-C", "0"], 2),
        (["-i", "lo", "-w", "/", "-W", "2"], 2),
    ],
)
def test_a_mistake_gets_one_line(options, exit_code):
    assert run("sniff", *options, exit_code=exit_code).stderr.count("\n") == 1
