"""The manual's C++ for a traffic log is compiled, and what it prints is read."""

import json
import re
import subprocess

import pytest

from tests.support import ROOT, needs, run, run_json
from tests.support.metin2 import made_up, recorded_turns

# Stands in for the server. The same client connects twice, to a socket on the loopback interface.
PROGRAM = """
FUNCTION
static const void* buffer_write_peek(const char* end) { return end; }
struct Desc {
    int m_sock;
    sockaddr_in m_SockAddr;
    void Receive(const char* data, int bytes_read) { const char* m_lpInputBuffer = data + bytes_read; CALL }
    void Send(const void* c_pvData, int iSize) { CALL }
    void Destroy() { CALL }
};
int main() {
    Desc desc = Desc();
    desc.m_sock = socket(AF_INET, SOCK_STREAM, 0);
    desc.m_SockAddr.sin_family = AF_INET;
    desc.m_SockAddr.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    if (bind(desc.m_sock, (sockaddr*) &desc.m_SockAddr, sizeof(sockaddr_in))) return 1;
    desc.m_SockAddr.sin_addr.s_addr = inet_addr("192.0.2.7");
    desc.m_SockAddr.sin_port = htons(50001);
    for (int i = 0; i < 2; ++i) { TURNS desc.Destroy(); }
}
"""


def essence(packets):
    return [(each["direction"], each["messages"], each["notes"]) for each in packets]


@needs("g++")
def test_the_log_reads_as_the_plain_text_does(tmp_path):
    function, calls = re.findall(
        r"```cpp\n(.*?)```", (ROOT / "docs" / "metin2.md").read_text("utf-8"), re.DOTALL
    )
    capture = made_up("key_agreement_decrypted")
    turns = ""
    for is_received, data in recorded_turns(capture)[0]:
        literal = "".join(f"\\x{byte:02x}" for byte in data)
        turns += f'desc.{"Receive" if is_received else "Send"}("{literal}", {len(data)});'
    source = PROGRAM.replace("FUNCTION", function).replace("TURNS", turns)
    for call in re.findall(r"^LogTraffic.*", calls, re.MULTILINE):
        source = source.replace("CALL", call, 1)
    compiler = ["g++", "-std=c++98", "-Wall", "-Werror", "-xc++", "-", "-o", tmp_path / "server"]
    subprocess.run(compiler, input=source, text=True, check=True)
    subprocess.run([tmp_path / "server"], cwd=tmp_path, check=True)

    packets = run_json("read", tmp_path / "traffic.log")
    assert essence(packets) == 2 * essence(run_json("read", capture))
    assert packets[-1]["connection"] == 2
    assert "Alice : hi" in str(packets[-1]["messages"])


# A client connects three times: it closes; it stays; and it closes behind bytes that the server has not read.
CLOSING = """
FUNCTION
#include <unistd.h>
int main() {
    sockaddr_in server = sockaddr_in(), m_SockAddr;
    socklen_t size = sizeof(server);
    server.sin_family = AF_INET;
    server.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (sockaddr*) &server, size) || listen(listener, 1)) return 1;
    getsockname(listener, (sockaddr*) &server, &size);
    for (int i = 0; i < 3; ++i) {
        int client = socket(AF_INET, SOCK_STREAM, 0);
        char byte = 0;
        if (connect(client, (sockaddr*) &server, size)) return 1;
        int m_sock = accept(listener, (sockaddr*) &m_SockAddr, &size);
        if (i == 2) send(client, &byte, 1, 0);
        if (i != 1) { close(client); recv(m_sock, &byte, 1, MSG_PEEK); }
        CALL
    }
    printf("%d", ntohs(server.sin_port));
}
"""


@needs("g++")
def test_the_log_tells_who_closed(tmp_path):
    function, calls = re.findall(r"```cpp\n(.*?)```", (ROOT / "docs/metin2.md").read_text("utf-8"), re.DOTALL)
    source = CLOSING.replace("FUNCTION", function).replace("CALL", calls.splitlines()[-1])
    subprocess.run(["g++", "-xc++", "-", "-o", tmp_path / "server"], input=source, text=True, check=True)
    port = subprocess.check_output([tmp_path / "server"], cwd=tmp_path, text=True)
    lines = [line.split() for line in (tmp_path / "traffic.log").read_text().splitlines()]
    said = [("server" if line[2].endswith(f":{port}") else "client", line[-1]) for line in lines]
    assert said == [("client", "fin"), ("server", "fin"), ("server", "close")]


@pytest.mark.parametrize(
    ("line", "ending"),
    [
        ("192.0.2.1:13000 > 192.0.2.7:40000 close", "stream ended"),
        ("192.0.2.1:13000 > 192.0.2.7:40000 fin", "server closed"),
        ("192.0.2.7:40000 > 192.0.2.1:13000 fin", "client closed"),
    ],
)
def test_only_fin_names_the_side_that_closed(line, ending):
    log = f"1 tcp 192.0.2.1:13000 > 192.0.2.7:40000 fd01ff4d000000e803000000000000\n2 tcp {line}\n"
    (connection,) = json.loads(run("stats", "-", "--json", input=log).stdout)["connections"]
    assert ending in connection["ending"]
