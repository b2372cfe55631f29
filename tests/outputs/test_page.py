"""`stats --html`: one page that is safe to pass on."""

import re
from html.parser import HTMLParser
from ipaddress import ip_address, ip_network

import pytest

from tests.support import CAPTURES, ROOT, run
from tests.support.scripted_games import LAGGY_GAME, Capture, Client, game
from twdissect.outputs.page import joins
from twdissect.outputs.page.addresses import AddressScrubber

DATA = ROOT / "tests" / "data"
MARKUP = '<script>alert("x")</script><img src=//evil>'


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.attributes, self.text = source, set(), set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def page(tmp_path):
    def make(source, *options):
        file = tmp_path / "page.html"
        arguments = ("stats", "--force", "--html", file, *options)
        result = source.run(*arguments) if isinstance(source, Capture) else run(*arguments, source)
        assert result.stdout == ""
        return Page(file.read_text("utf-8"))

    return make


def close(client, reason):
    client.datagram(False, b"\4\0\0mine\4" + reason.encode() + b"\0")


def test_it_has_the_verdict_the_timeline_and_the_traffic(page):
    made = page(LAGGY_GAME, "-t", "u")
    assert run("stats", LAGGY_GAME).stdout.splitlines()[0] in made.text and "15:15:28" in made.text
    for mark in ("stall", "loss", "ping", "failure", "to_server", "to_client"):
        assert re.search(rf'<path class="{mark}" d="M\d+ 40', made.source)
    assert 'class="steps"' not in made.source


def test_each_failed_join_has_its_diagram_with_the_missing_step(page):
    made = page(CAPTURES / "join_bugs_075.pcap")
    assert made.source.count('class="steps"') == 4
    assert 'cl_start_info "seq0"' in made.text and "missing: info" in made.text


def test_a_rare_failure_keeps_its_diagram_among_many_others(page, monkeypatch):
    monkeypatch.setattr(joins, "MAX_DIAGRAMS", 64)
    capture = Capture()
    for port in range(300):
        close(Client(capture, 10000 + port), "banned" if port == 20 else "full")
    made = page(capture)
    assert made.source.count('class="steps"') == 2 and "299 connections alike" in made.text


def test_text_from_the_wire_stays_text_and_nothing_is_fetched(page):
    capture = Capture()
    client = Client(capture)
    client.meet(0, [MARKUP + "\x1b\u202e"])
    close(client, MARKUP)
    made = page(capture)
    assert MARKUP + "\\x1b\\u202e" in made.text
    assert not made.tags & {"script", "img", "link", "a"} and not made.attributes & {"src", "href"}
    assert "url(" not in made.source and "@import" not in made.source


@pytest.mark.parametrize(
    "file",
    [
        DATA / "teeworlds" / "verdicts" / "other_address.pcap.gz",
        DATA / "teeworlds" / "lag" / "info_flood.pcap.gz",
        CAPTURES / "metin2_xtea_session.pcap",
    ],
    ids=lambda file: file.name,
)
def test_no_address_is_real(page, file):
    found = set(re.findall(r"\d+\.\d+\.\d+\.\d+", page(file).source))
    assert found and all(ip_address(each) in ip_network("198.18.0.0/15") for each in found)


@pytest.mark.parametrize(
    ("text", "scrubbed"),
    [
        ("10.0.0.2:80 → 10.0.0.1:80, 10.0.0.2.", "198.18.0.1:80 → 198.18.0.2:80, 198.18.0.1."),
        ("[2a01:4f8::1]:8303 and fe80::1.", "[2001:db8:ffff::1]:8303 and 2001:db8:ffff::2."),
        ("2a01:4f8::/64, ip:2a01:1:2:3:4:5:6:7", "2001:db8:ffff::1/64, ip:2001:db8:ffff::2"),
        (r"from\n2a01:4f8::7 \x0110.1.2.3", r"from\n2001:db8:ffff::1 \x01198.18.0.2"),
        ("warp to 10.20.30…", "warp to …"),
        ("0.0.0.0 at 15:15:06.1 with 0.7.5", "0.0.0.0 at 15:15:06.1 with 0.7.5"),
    ],
)
def test_addresses_in_a_text(text, scrubbed):
    assert AddressScrubber().scrubbed(text) == scrubbed


def test_it_holds_no_password_also_from_the_filter(page):
    file = CAPTURES / "wrongpw_065.pcap"
    password = run("read", file, "--show-secrets", "-Y", "info", "-T", "fields", "-e", "info.password").stdout
    made = page(file, "-Y", f'frame > 0 || info.password == "{password.strip()}"')
    assert 'class="steps"' in made.source and password.strip() not in made.text


@pytest.mark.parametrize(
    ("file", "login", "account"),
    [
        (DATA / "truth" / "metin2" / "openmt2_login_failure.pcap", "login3", "aldertest"),
        (DATA / "metin2" / "login_stalls.pcap.gz", "login2", "madeup"),
    ],
)
def test_a_failed_login_is_drawn_without_its_account(page, file, login, account):
    assert f'{login} "{account}"' in run("read", "--flow", file).stdout
    made = page(file)
    assert f'to_server">{login}</div>' in made.source and account not in made.source


def test_a_name_that_read_masks_is_masked_in_every_report(page):
    capture = Capture()
    client = Client(capture).meet(0, ["password: hunter22"])
    client.offer("password: hunter33", b"")
    close(client, "full")
    views = [("read", "--json"), ("read", "--flow"), ("stats", "--all"), ("stats", "--json")]
    for text in (page(capture).text, *(capture.run(*view).stdout for view in views)):
        assert "password: ***" in text and "hunter" not in text


def test_it_stays_under_2_mb(page):
    capture = Capture()
    for number in range(80):
        client = Client(capture, 10000 + number)
        client.meet(0, ['"' * 900])
        for step in range(45):
            client.chunk(step % 2 == 0, game(3, 1, 0, f"{step}" + '"' * 60))
        close(client, chr(0x4E00 + number) + "'" * 120)
    made = page(capture)
    assert made.source.count('class="steps"') == 20 and len(made.source.encode()) < 2_000_000


def test_a_file_that_exists_stays(tmp_path):
    file = tmp_path / "page.html"
    file.write_text("mine")
    assert "exists already; --force" in run("stats", LAGGY_GAME, "--html", file, exit_code=1).stderr
    assert file.read_text() == "mine"


def test_without_packets_no_page_is_written(tmp_path):
    file = tmp_path / "page.html"
    result = run("stats", CAPTURES / "wrongpw_065.pcap", "-Y", "frame == 0", "--html", file, exit_code=1)
    assert "is not written" in result.stderr and not file.exists()
