"""The stages of the pipeline, one at a time."""

import io
from contextlib import closing
from itertools import chain

from twdissect.engine.flow import Context
from twdissect.engine.table import dissect_in_batches


def dissect(source, settings, counters, on_connection=None):
    """The packets, and `IDLE` wherever the source has it."""
    return chain.from_iterable(dissect_in_batches(source, Context(settings, counters, on_connection)))


def exported(kind, packets, warn, *arguments, **options):
    """What an export prints for these packets."""
    stream, packets = io.StringIO(), list(packets)
    with closing(kind(stream, warn, *arguments, **options)) as export:
        export.write(packets, packets)
        export.finish(is_complete=True)
    return stream.getvalue()
