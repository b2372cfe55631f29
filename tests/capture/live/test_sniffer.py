"""Each test runs in a network namespace of its own, and so sees no traffic but its own."""

import fcntl
import io
import os
import signal
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support import needs
from tests.support.frames import IPV4, IPV6, ethernet, frame, ipv4, ipv6, read, run_python, send_udp, udp
from twdissect.capture import live
from twdissect.capture.files import read_files
from twdissect.capture.live import Interface, Sniffer, interfaces, linux, portable
from twdissect.capture.records import IDLE, CaptureCounters
from twdissect.capture.target import Target
from twdissect.common.errors import CaptureError

TUNSETIFF, TUN_WITHOUT_HEADER = 0x400454CA, 0x1001

pytestmark = pytest.mark.usefixtures("namespace")
needs_libpcap = needs("tcpdump")


@pytest.fixture
def tunnel(namespace):
    if not Path("/dev/net/tun").exists():
        pytest.skip("needs /dev/net/tun")
    with Path("/dev/net/tun").open("r+b", buffering=0) as device:
        fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH22x", b"tun0", TUN_WITHOUT_HEADER))
        ip("address add 10.0.0.2/24 dev tun0")
        ip("link set tun0 up")
        yield device


def ip(arguments):
    return subprocess.run(["ip", *arguments.split()], capture_output=True, text=True, check=True).stdout


def veth_pair():
    ip("link add left type veth peer name right")
    ip("link set left up")
    ip("link set right up")


def inject(interface, *frames):
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as sock:
        sock.bind((interface, 0))
        for each in frames:
            sock.send(each)


def finish(sniffer):
    sniffer.stop()
    return [item for item in sniffer.read(CaptureCounters()) if item is not IDLE]


def payloads(datagrams):
    return [datagram.payload for datagram in datagrams]


def test_interfaces_are_listed():
    listed = interfaces()
    assert listed[0] == Interface("lo", ("127.0.0.1", "::1"))
    assert listed[-1].name == "any"


@pytest.mark.parametrize("name", ["lo", "any"])
def test_each_packet_comes_once_and_is_saved_as_it_was_seen(name, tmp_path):
    with Sniffer(name, save_to=Target(tmp_path / "saved")) as sniffer:
        before = time.time()
        send_udp(b"one", bytes(60_000))
        send_udp(b"six", host="::1")
        datagrams = finish(sniffer)
    assert payloads(datagrams) == [b"one", bytes(60_000), b"six"]
    assert before - 1 < datagrams[0].time < time.time()
    assert sniffer.dropped == 0
    assert list(read_files([tmp_path / "saved"], CaptureCounters())) == datagrams


@needs("tcpdump")
@pytest.mark.parametrize("name", ["lo", "any"])
def test_the_saved_file_is_up_to_date_whenever_the_sniffer_waits(name, tmp_path):
    with Sniffer(name, save_to=Target(tmp_path / "saved")) as sniffer:
        send_udp(b"one")
        items = sniffer.read(CaptureCounters())
        assert next(items).payload == b"one"
        assert [next(items), next(items)] == [IDLE, IDLE]
        shown = subprocess.run(
            ["tcpdump", "-nr-"], input=(tmp_path / "saved").read_bytes(), capture_output=True
        )
    assert b"127.0.0.1.8303: UDP, length 3" in shown.stdout


@needs_libpcap
@pytest.mark.parametrize("name", ["lo", "any"])
def test_a_filter_keeps_only_what_it_names(name):
    with Sniffer(name, bpf="udp port 8303 and not (ip and udp[8] = 120)") as sniffer:
        send_udp(b"other", port=9)
        send_udp(b"four", b"x")
        send_udp(b"other", host="::1", port=9)
        send_udp(b"six", host="::1")
        assert payloads(finish(sniffer)) == [b"four", b"six"]


@needs_libpcap
@pytest.mark.parametrize(
    ("name", "expression", "expected"),
    [("tun0", "udp", [b"out", b"in"]), ("any", "udp", [b"lo", b"out", b"in"]), ("any", "outbound", [b"out"])],
)
def test_an_interface_without_link_headers(tunnel, name, expression, expected):
    with Sniffer(name, bpf=expression) as sniffer:
        send_udp(b"lo")
        send_udp(b"out", host="10.0.0.1")
        tunnel.write(ipv4(udp(b"in")))
        assert payloads(finish(sniffer)) == expected


def test_only_the_frames_of_a_port_are_saved_with_their_fragments(tmp_path):
    ip("link set lo mtu 1500")
    with Sniffer("lo", save_to=Target(tmp_path / "saved"), ports={8303}) as sniffer:
        send_udp(b"other", bytes(4000), port=9)
        send_udp(b"one", b"x" * 4000)
        wanted = [each for each in finish(sniffer) if each.dport == 8303]
    counters = CaptureCounters()
    saved = list(read_files([tmp_path / "saved"], counters))
    assert (payloads(saved), counters.frames) == ([b"one", b"x" * 4000], 4)
    assert [each.time for each in saved] == [each.time for each in wanted]


def test_promiscuous_mode_only_when_asked():
    with Sniffer("lo"):
        assert "promiscuity 0" in ip("-d link show lo")
    with Sniffer("lo", promiscuous=True):
        assert "promiscuity 1" in ip("-d link show lo")


@needs_libpcap
def test_a_filter_cuts_no_frame():
    with Sniffer("lo", bpf="udp") as sniffer:
        send_udp(bytes(65_507))
        assert payloads(finish(sniffer)) == [bytes(65_507)]


def test_a_burst_is_kept():
    with Sniffer("lo") as sniffer:
        send_udp(*[bytes(100)] * 10_000)
        assert len(finish(sniffer)) == 10_000


def test_what_the_kernel_drops_is_counted(monkeypatch):
    monkeypatch.setattr(linux, "RECEIVE_BUFFER_BYTES", 4096)
    with Sniffer("lo") as sniffer:
        send_udp(*[b"x"] * 100)
        kept = len(finish(sniffer))
    assert 0 < sniffer.dropped == 100 - kept


def test_the_duration_ends_a_quiet_capture():
    with Sniffer("lo", duration=0.05) as sniffer:
        assert set(sniffer.read(CaptureCounters())) <= {IDLE}


def test_a_signal_handler_stops_it_though_traffic_goes_on():
    seen = []
    with Sniffer("lo") as sniffer:
        previous = signal.signal(signal.SIGUSR1, lambda *_: sniffer.stop())
        send_udp(b"first", b"queued")
        for datagram in (item for item in sniffer.read(CaptureCounters()) if item is not IDLE):
            seen.append(datagram.payload)
            signal.raise_signal(signal.SIGUSR1)
            send_udp(b"more")
        signal.signal(signal.SIGUSR1, previous)
    assert seen == [b"first", b"queued", b"more"]


def test_the_saved_file_is_whole_after_ctrl_c(tmp_path):
    with pytest.raises(KeyboardInterrupt), Sniffer("lo", save_to=Target(tmp_path / "saved")) as sniffer:
        send_udp(b"one", b"two")
        items = sniffer.read(CaptureCounters())
        next(items)
        raise KeyboardInterrupt
    assert payloads(read_files([tmp_path / "saved"], CaptureCounters())) == [b"one"]


def test_a_full_disk_is_reported_and_leaves_whole_records(tmp_path):
    code = f"""
        from twdissect.capture.target import Target
        import pytest
        from tests.support.frames import send_udp
        from twdissect.capture.live import Sniffer
        from twdissect.capture.records import CaptureCounters
        from twdissect.common.errors import CaptureError
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
        target = Target("{tmp_path}/saved")
        with pytest.raises(CaptureError) as error, Sniffer("lo", save_to=target) as sniffer:
            send_udp(*[bytes(100)] * 10)
            sniffer.stop()
            list(sniffer.read(CaptureCounters()))
        print(error.value)
    """
    assert "saved: file too large; the packets saved so far are whole" in run_python(code)
    assert payloads(read_files([tmp_path / "saved"], CaptureCounters())) == [bytes(100)] * 3


def test_without_rights_it_says_what_to_do():
    os.seteuid(65534)
    try:
        with pytest.raises(CaptureError, match="lo: no permission to capture; run as root"), Sniffer("lo"):
            pass
    finally:
        os.seteuid(0)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("eth9\n", {}, r"'eth9\\n': no such interface"),
        ("any", {"promiscuous": True}, "one interface only"),
        ("lo", {"save_to": Target("/dev/full")}, "/dev/full: no space left on device$"),
        pytest.param("lo", {"bpf": "udp prot 1"}, "'udp prot 1': .*syntax error", marks=needs_libpcap),
        pytest.param("any", {"bpf": "link[7] = 1"}, "no link header", marks=needs_libpcap),
        pytest.param("any", {"bpf": "vlan 7"}, "needs -i to name an Ethernet", marks=needs_libpcap),
    ],
)
def test_mistakes_are_named(name, options, cause):
    with pytest.raises(CaptureError, match=cause), Sniffer(name, **options):
        pass


def test_only_a_filter_needs_libpcap(monkeypatch):
    monkeypatch.setitem(sys.modules, "scapy.libs.winpcapy", None)
    with Sniffer("lo"), pytest.raises(CaptureError, match="needs libpcap"), Sniffer("lo", bpf="udp"):
        pass


def next_payload(items):
    return next(item for item in items if item is not IDLE).payload


def test_an_interface_that_goes_down_keeps_its_queue_and_is_waited_for():
    warnings = []
    with Sniffer("lo", duration=20) as sniffer:
        items = sniffer.read(CaptureCounters(warnings.append))
        send_udp(b"queued")
        ip("link set lo down")
        assert [next(items).payload, next(items), next(items)] == [b"queued", IDLE, IDLE]
        ip("link set lo up")
        assert next(items) is IDLE
        send_udp(b"later")
        assert next_payload(items) == b"later"
    assert warnings == ["lo went down; waiting for it to come back", "lo is up again"]


def test_an_interface_that_is_removed_and_made_again():
    veth_pair()
    with Sniffer("left", promiscuous=True, duration=20) as sniffer:
        items = sniffer.read(CaptureCounters())
        inject("right", frame(b"before"))
        ip("link delete left")
        assert [next_payload(items), next(items), next(items)] == [b"before", IDLE, IDLE]
        veth_pair()
        next(items)
        inject("right", frame(b"after"))
        assert next_payload(items) == b"after"
        assert "promiscuity 1" in ip("-d link show left")


@needs_libpcap
def test_a_filter_on_the_interfaces_index():
    veth_pair()
    for name, expected in ("lo", b"loopback"), ("left", b"veth"):
        with Sniffer("any", bpf=f"ifindex {socket.if_nametoindex(name)} and udp") as sniffer:
            send_udp(b"loopback")
            inject("right", frame(b"veth"))
            assert payloads(finish(sniffer)) == [expected]


@needs_libpcap
@pytest.mark.parametrize(
    ("expression", "expected"),
    [("vlan and udp", [b"7", b"8"]), ("vlan 7", [b"7"]), ("udp and not vlan", [b"none"])],
)
def test_a_filter_on_vlan_tags(expression, expected):
    veth_pair()
    with Sniffer("left", bpf=expression) as sniffer:
        inject("right", frame(b"none"))
        for tag in 7, 8:
            inject("right", ethernet(struct.pack("!HH", tag, IPV4) + ipv4(udp(b"%d" % tag)), 0x8100))
        assert payloads(finish(sniffer)) == expected


def test_any_marks_what_it_sees_on_two_interfaces(tmp_path):
    veth_pair()
    with Sniffer("any", save_to=Target(tmp_path / "saved")) as sniffer:
        inject("right", *[ethernet(ipv6(udp()), IPV6)] * 2)
        datagrams = finish(sniffer)
    assert [each.duplicate_of for each in datagrams] == [None, datagrams[0].frame, None, datagrams[2].frame]
    assert list(read_files([tmp_path / "saved"], CaptureCounters())) == datagrams


def test_steady_traffic_is_still_interrupted_by_idle(monkeypatch):
    monkeypatch.setattr(live, "IDLE_SECONDS", 0)
    with Sniffer("lo") as sniffer:
        send_udp(b"one", b"two")
        items = sniffer.read(CaptureCounters())
        assert [next(items).payload, next(items), next(items).payload] == [b"one", IDLE, b"two"]


def test_an_open_file_is_written_to_and_left_open():
    saved = io.BytesIO()
    with Sniffer("lo", save_to=saved) as sniffer:
        send_udp(b"one")
        datagrams = finish(sniffer)
    assert read(saved.getvalue())[0] == datagrams != []


def test_an_interface_that_is_down_from_the_start():
    ip("link set lo down")
    with pytest.raises(CaptureError, match="lo: the interface is down"), Sniffer("lo"):
        pass


def test_scapys_sockets_give_the_same_datagrams(monkeypatch):
    monkeypatch.setattr(live, "open_socket", portable.open_socket)
    assert "127.0.0.1" in {found.name: found for found in portable.interfaces()}["lo"].addresses
    with Sniffer("lo") as sniffer:
        send_udp(b"one")
        assert next_payload(sniffer.read(CaptureCounters())) == b"one"
    assert sniffer.dropped is None


@needs_libpcap
def test_libpcaps_sockets_never_block_and_blame_the_filter():
    """These are the sockets that Scapy uses with Npcap."""
    code = """
        import ctypes, pytest
        from scapy.config import conf
        conf.use_pcap = True
        from scapy.libs.winpcapy import pcap_getnonblock
        from tests.support.frames import send_udp
        from twdissect.capture.live import portable
        from twdissect.common.errors import CaptureError

        sock = portable.open_socket("lo", "udp", False)
        print(pcap_getnonblock(sock._socket.pcap_fd.pcap, ctypes.create_string_buffer(256)))
        send_udp(b"one")
        sock.wait(10)
        print(sock.receive()[0][-3:])
        with pytest.raises(CaptureError) as error:
            portable.open_socket("lo", "udp prot 1", False)
        print(error.value)
    """
    is_nonblocking, payload, error = run_python(code).splitlines()
    assert (is_nonblocking, payload) == ("1", "b'one'")
    assert error.startswith("capture filter 'udp prot 1': ") and "rights" not in error
