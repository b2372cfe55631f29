import io

import pytest

import twdissect
from tests.support import CAPTURES, run_json

JSON_KEYS = "frame time src sport dst dport length connection game dialect direction header".split()  # noqa: SIM905


@pytest.mark.parametrize("name", ["loss_ddnet.pcap", "metin2_xtea_session.pcap"])
def test_records_have_the_jsons_names_and_values(name):
    for packet, shown in zip(twdissect.read(CAPTURES / name), run_json("read", CAPTURES / name), strict=True):
        assert {key: getattr(packet, key) for key in JSON_KEYS} == {key: shown[key] for key in JSON_KEYS}
        assert twdissect.as_dict(packet) == shown
        for record, expected in zip(
            packet.messages + packet.notes, shown["messages"] + shown["notes"], strict=True
        ):
            snapshot = expected.pop("snapshot", None)
            assert {key: getattr(record, key) for key in expected} == expected
            if snapshot:
                assert (record.snapshot.tick, record.snapshot.crc_ok) == (
                    snapshot["tick"],
                    snapshot["crc_ok"],
                )
                assert [item.fields for item in record.snapshot.items] == [
                    i["fields"] for i in snapshot["items"]
                ]


def test_records_keep_their_values_after_the_read():
    kept = list(twdissect.read(CAPTURES / "full_075.pcap"))
    fresh = twdissect.read(CAPTURES / "full_075.pcap")
    for old, new in zip(kept, fresh, strict=True):
        assert [m.snapshot and m.snapshot.items for m in old.messages] == [
            m.snapshot and m.snapshot.items for m in new.messages
        ]


def test_options():
    def password(**options):
        return (
            list(twdissect.read(str(CAPTURES / "wrongpw_065.pcap"), **options))[2]
            .messages[0]
            .fields["password"]
        )

    assert (password(), password(show_secrets=True, ports=[8303], dialect="0.6.5")) == ("***", "guess123")


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"dialect": "0.8"}, ValueError),
        ({"key": "x"}, ValueError),
        ({"encoding": "x"}, ValueError),
        ({"key": 5}, ValueError),
        ({"ports": "8303"}, ValueError),
        ({"ports": [99999]}, ValueError),
        ({"a": 1}, TypeError),
    ],
)
def test_a_wrong_option_raises_at_once(options, error):
    with pytest.raises(error):
        twdissect.read("never opened", **options)


def test_a_cut_file_raises_after_its_whole_packets(capfd):
    packets = twdissect.read(io.BytesIO((CAPTURES / "wrongpw_065.pcap").read_bytes()[:-5]))
    assert [next(packets).frame for _ in range(3)] == [1, 2, 3]
    with pytest.raises(twdissect.CaptureError):
        next(packets)
    assert capfd.readouterr() == ("", "")


def test_decode_one_payload_of_either_game():
    assert twdissect.decode(bytes.fromhex("040a00cf2ede1d04")).messages[0].name == "close"
    assert twdissect.decode(bytes.fromhex("fd01ff") + bytes(12)).game == "metin2"
    assert twdissect.decode(b"\x06\x01", dialect="metin2").messages[0].name == "player_select"


@pytest.mark.parametrize(("data", "error"), [(b"", twdissect.CaptureError), ("040a", TypeError)])
def test_decode_refuses_what_is_no_packet(data, error):
    with pytest.raises(error):
        twdissect.decode(data)


@pytest.mark.parametrize("source", [io.StringIO(), ["one.pcap", 2]])
def test_read_refuses_what_is_no_source(source):
    with pytest.raises(TypeError, match="read takes a path"):
        twdissect.read(source)


def test_read_takes_a_filter_and_several_files():
    paths = [CAPTURES / "wrongpw_065.pcap", CAPTURES / "full_075.pcap"]
    packets = twdissect.read(paths, filter="info || cl_say")
    assert [*map(twdissect.as_dict, packets)] == run_json("read", *paths, "-Y", "info || cl_say") != []
    with pytest.raises(ValueError, match="did you mean cl_say"):
        twdissect.read(paths, filter="cl_sya")
    with pytest.raises(twdissect.CaptureError, match="absent: no such file"):
        twdissect.read([*paths, "absent"])


@pytest.mark.parametrize("expression", [None, "frame > 2"])
def test_stats_gives_the_commands_report(expression):
    path = CAPTURES / "wrongpw_065.pcap"
    (report,) = run_json("stats", path, *["-Y", expression] * bool(expression))
    assert twdissect.stats(path, filter=expression) == report
