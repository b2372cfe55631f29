"""The manual's C++ for a traffic log is compiled, and what it prints is read."""

import re
import subprocess

from tests.support import ROOT, needs, run_json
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
        r"```cpp\n(.*?)```", (ROOT / "docs" / "forks.md").read_text("utf-8"), re.DOTALL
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
