"""Any of our fields may end up in the file that --python writes."""

from tests.support.metin2_source import SERVER
from twdissect import layers
from twdissect.fields.compiler import decoder
from twdissect.fields.field import DisplayOptions
from twdissect.fields.registry import DEFAULT, Registry
from twdissect.games.metin2.source.fork import Fork
from twdissect.games.metin2.source.python_file import PythonFile


def test_each_classic_layer_can_be_written_out_and_reads_the_same():
    fork = Fork([SERVER])
    ours = [layer for kind in fork.framing.layers.values() for layer in kind.values()]
    fork.changed = ours
    registry = Registry(DEFAULT)
    with registry.collecting():
        exec(PythonFile(fork, layers).text(), {"__name__": "written"})
    data = bytes([1, 2, 65]) * 1000
    for layer in ours:
        written = registry.table(layer.wire_dialect, layer.wire_kind)[layer.wire_id]
        assert written is not layer
        assert (
            decoder(written, DisplayOptions())(data, 0)[:2] == decoder(layer, DisplayOptions())(data, 0)[:2]
        ), layer
