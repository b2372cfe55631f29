"""The status line: what is loaded and shown, what is at work, and why a capture ended early."""

from rich.text import Text

from twdissect.browser.session import BrowserSession
from twdissect.common.errors import CaptureError
from twdissect.common.text import counted, printable

BAR_WIDTH = 10


def status_line(session: BrowserSession, width: int) -> Text:
    """A message takes the place of the counts, and a long one that of the progress too."""
    text, style = session.message
    message, work = Text(printable(text), style), _work(session)
    room = width - 2 - (work.cell_len + 2 if work else 0)
    line = message.copy() or _counts(session, room)
    if work and message.cell_len <= room:
        line.truncate(max(0, room), overflow="ellipsis", pad=True)
        line.append("  ").append_text(work)
    if session.matches and session.matches.failure:
        line.append(f"\nthe filter has stopped: {printable(session.matches.failure)}", "error")
    if isinstance(error := session.loader.error, CaptureError):
        line.append(f"\n{printable(str(error))}", "error")
    return line


def _counts(session: BrowserSession, room: int) -> Text:
    total, faults = len(session.rows), session.rows.faults
    counts = [Text(counted(total, "packet"))]
    if session.matches:
        counts = [Text(f"{len(session.shown):,} of {counted(total, 'packet')}")]
    if session.marks:
        counts.append(Text(f"{len(session.marks):,} marked"))
    if faults:
        counts.append(Text(f"{faults:,} with faults", "warning"))
    if dropped := session.capture.count_drops():
        counts.append(Text(f"{dropped:,} dropped by the kernel", "error"))
    if session.display.show_secrets:
        counts.append(Text("secrets shown", "warning"))
    separator = Text.assemble((" · ", "faint"))
    line = separator.join(counts)
    if others := session.capture.counters.others:
        rest = Text.assemble(separator, (f"{sum(list(others.values())):,} other frames", "faint"))
        line += rest if line.cell_len + rest.cell_len <= room else Text()
    name = Text(session.capture.name, "faint")
    if line.cell_len + name.cell_len + separator.cell_len <= room:
        line = separator.join([name, line])
    return line


def _work(session: BrowserSession) -> Text:
    capture, total = session.capture, len(session.rows)
    filter_pass, counting = session.filter_pass, session.connections_pass
    if session.saving:
        return Text("saving…", "info")
    if session.search:
        return _progress("searching", session.search.examined, session.search.total, "Esc stops")
    if filter_pass and session.is_filtering:
        return _progress("filtering", filter_pass.examined, total, "Esc stops")
    if filter_pass and filter_pass.is_cancelled and filter_pass.matches is session.matches:
        return Text(f"filter stopped at {filter_pass.examined / max(1, total):.0%}", "warning")
    if not session.loader.is_done and capture.size is not None:
        return _progress("loading", capture.counters.bytes_read, capture.size)
    if counting and not (counting.is_done or counting.has_caught_up):
        return _progress("counting", counting.examined, total)
    if session.loader.is_done:
        return Text()
    return Text("live, following", "good") if session.is_following else Text("live, End follows", "info")


def _progress(what: str, done: int, total: int, hint: str = "") -> Text:
    share = min(0.99, done / max(1, total))
    filled = round(share * BAR_WIDTH)
    bar = Text.assemble(("━" * filled, "info"), ("─" * (BAR_WIDTH - filled), "faint"))
    return Text.assemble(
        (f"{what} ", "info"), bar, (f" {share:3.0%}", "info"), (hint and f"  {hint}", "faint")
    )
