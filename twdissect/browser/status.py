"""The status line: what is loaded and shown, what is at work, and why a capture ended early."""

from rich.text import Text

from twdissect.browser.session import BrowserSession
from twdissect.common.text import counted, printable

BAR_WIDTH = 10


def status_line(session: BrowserSession, width: int) -> Text:
    """A message takes the place of the counts, and a long one that of the progress too."""
    text, style = session.message
    work = _work(session)
    room = width - 2 - (work.cell_len + 2 if work else 0)
    line = Text.assemble((printable(text), style)) or _counts(session, room)
    if work and not (text and line.cell_len > room):
        line.truncate(max(0, room), overflow="ellipsis", pad=True)
        line.append("  ").append_text(work)
    if session.matches and session.matches.failure:
        line.append(f"\nThe filter has stopped: {printable(session.matches.failure)}", "error")
    for error in session.background.errors:
        line.append(f"\n{printable(str(error))}", "error")
    return line


def _counts(session: BrowserSession, room: int) -> Text:
    capture, troubles = session.capture, session.rows.troubles
    matched = f"{len(session.shown):,} of " if session.matches else ""
    parts = [Text(matched + counted(len(session.rows), "packet"))]
    for count, what, style in (
        (len(session.marks), "marked", ""),
        (troubles["warning"] + troubles["error"], "with faults", "warning"),
        (capture.count_drops(), "dropped by the kernel", "error"),
    ):
        if count:
            parts.append(Text(f"{count:,} {what}", style))
    if session.display.show_secrets:
        parts.append(Text("secrets shown", "warning"))
    others = sum(list(capture.counters.others.values()))  # the loader goes on counting
    rest = [Text(counted(others, "other frame"), "faint")] if others else []
    separator = Text.assemble((" · ", "faint"))
    lines = map(separator.join, ([Text(capture.name, "faint"), *parts, *rest], [*parts, *rest]))
    return next((line for line in lines if line.cell_len <= room), separator.join(parts))


def _work(session: BrowserSession) -> Text:
    capture, total = session.capture, len(session.rows)
    filter_pass, counting = session.filter_pass, session.connections_pass
    if session.saving and not session.saving.is_done:
        return Text("saving…", "info")
    if session.search:
        return _progress("searching", session.search.examined, session.search.total, "  Esc stops")
    if filter_pass and session.is_filtering:
        return _progress("filtering", filter_pass.examined, total, "  Esc stops")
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
    left = "─" * (BAR_WIDTH - filled), "faint"
    return Text.assemble(
        (f"{what} {'━' * filled}", "info"), left, (f" {share:3.0%}", "info"), (hint, "faint")
    )
