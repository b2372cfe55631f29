"""Commands that change what is in sight: panes, the world, secrets, the screens over them, and `explain`."""

from collections.abc import Iterator
from functools import partial

from rich.console import Group, RenderableType
from rich.text import Text

from twdissect.browser.commands.filters import apply_filter, show_connection
from twdissect.browser.commands.navigation import go_to_frame
from twdissect.browser.details import Path, message_of
from twdissect.browser.screens.connections import ConnectionScreen
from twdissect.browser.screens.diagram import DiagramScreen
from twdissect.browser.screens.packets import PacketScreen
from twdissect.browser.screens.page import PageScreen
from twdissect.browser.store.passes import ConnectionsPass, DiagramPass
from twdissect.common.text import printable
from twdissect.fields.foreign import fields_of
from twdissect.model.item_nodes import ItemNode
from twdissect.model.tree import LEFT_OVER, Branch, FramingNode
from twdissect.outputs import explain
from twdissect.outputs.stats import summary
from twdissect.outputs.stats.clock import Clock
from twdissect.outputs.stats.groups import row_groups
from twdissect.outputs.stats.timeline_text import timeline_lines

MOST_TIMELINE_ROWS = 128


def next_pane(screen: PacketScreen, by: int) -> None:
    panes = screen.panes()
    screen.activate(panes[(panes.index(screen.pane) + by) % len(panes)])


def toggle_zoom(screen: PacketScreen) -> None:
    screen.is_zoomed = not screen.is_zoomed
    screen.rearrange()


def toggle_world(screen: PacketScreen) -> None:
    screen.wants_world, screen.is_zoomed = not screen.has_world, False
    screen.rearrange()


def toggle_secrets(screen: PacketScreen) -> None:
    session = screen.session
    if session.capture.settings.show_secrets:
        screen.session.say("With --show-secrets, nothing is masked.", "warning")
        return
    session.display = session.display._replace(show_secrets=not session.display.show_secrets)
    screen.show_details()


def cancel(screen: PacketScreen) -> None:
    """Undoes the nearest thing: work that is running, the zoom, and at last the filter."""
    session = screen.session
    if session.search:
        session.search.is_cancelled = True
        session.search = None
    elif session.filter_pass and session.is_filtering:
        session.filter_pass.is_cancelled = True
        screen.wanted_packet = None
    elif screen.is_zoomed:
        toggle_zoom(screen)
    elif session.matches:
        apply_filter(screen, "")


def quit_browser(screen: PacketScreen) -> None:
    screen.app.exit()


async def toggle_connections(screen: PacketScreen) -> None:
    if _makes_way_for(screen, "connections"):
        _count(screen)
        enter = partial(_enter_connection, screen)
        await screen.app.push_screen(ConnectionScreen(screen.session, _selected_connection(screen), enter))


async def toggle_timeline(screen: PacketScreen) -> None:
    if _makes_way_for(screen, "timeline"):
        counting, time_format = _count(screen), screen.session.capture.time_format
        content = partial(_timeline, counting, time_format)
        await screen.app.push_screen(PageScreen(screen.session, "timeline", content, lambda: counting.report))


async def toggle_diagram(screen: PacketScreen) -> None:
    """Of the connection under the cursor, in the list or among the connections."""
    top = screen.app.screen
    number = top.selected if isinstance(top, ConnectionScreen) else _selected_connection(screen)
    if number is not None and _makes_way_for(screen, "diagram"):
        job = DiagramPass(screen.session.loader, number)
        screen.run_job(job)
        await screen.app.push_screen(DiagramScreen(screen.session, job, partial(_enter_frame, screen)))


def _makes_way_for(screen: PacketScreen, title: str) -> bool:
    """Closes all screens over the packets. False if this one was on top, since its key then closes it."""
    was_open = screen.app.screen.title == title
    screen.close_other_screens()
    return not was_open


def _count(screen: PacketScreen) -> ConnectionsPass:
    session = screen.session
    if session.connections_pass is None:
        session.replay.forget()
        session.connections_pass = ConnectionsPass(session.loader)
        screen.run_job(session.connections_pass)
    return session.connections_pass


def _selected_connection(screen: PacketScreen) -> int | None:
    return None if screen.selected is None else screen.session.rows[screen.selected].connection


def _timeline(counting: ConnectionsPass, time_format: str, width: int) -> RenderableType:
    if (report := counting.report) is None:
        return Text("Counting…", "faint")
    clock = Clock(report.origin, time_format)
    verdict = summary.findings(report, clock, False)[: summary.VERDICT_SENTENCES]
    lines = timeline_lines(report, row_groups(report, MOST_TIMELINE_ROWS), clock, width)
    return Group(Text(printable(" ".join(verdict)), "title"), "", *lines)


def _enter_frame(screen: PacketScreen, frame: int) -> None:
    screen.close_other_screens()
    go_to_frame(screen, frame)


def _enter_connection(screen: PacketScreen, number: int) -> None:
    screen.activate(screen.packets)
    show_connection(screen, number)


async def explain_selected(screen: PacketScreen) -> None:
    details = screen.details()
    if details is None or not screen.fields.path:
        return
    catalogue = explain.Catalogue.of(screen.session.capture.settings.registry, details.packet.dialect)
    for name in _subjects(screen, catalogue):
        try:
            explain.article(name, catalogue, screen.size.width)
        except explain.NotFound:
            continue
        page = PageScreen(screen.session, f"explain {name}", partial(explain.article, name, catalogue))
        await screen.app.push_screen(page)
        return
    screen.session.say(f"There is no page on {screen.subject()[-1].label}.", "warning")


def _subjects(screen: PacketScreen, catalogue: explain.Catalogue) -> Iterator[str]:
    """What the selected node is part of, from the nearest: the page of a layer explains its fields too."""
    if note := screen.fields.note:
        yield note.code
    path = screen.subject()
    branch = path[0]
    if path[-1].label == "extra" or branch.label == LEFT_OVER:
        yield "extra"
    yield from (node.name for node in path if isinstance(node, ItemNode))
    if not message_of(path) or any(isinstance(node, FramingNode) for node in path):
        yield from _packaging(path, catalogue)
    yield branch.label
    if isinstance(branch, Branch):
        yield from (part.layer.wire_name for part in branch.parts)


def _packaging(path: Path, catalogue: explain.Catalogue) -> Iterator[str]:
    """The names of the headers and trailers that have the node's field, from the one most like its part."""
    part = path[1] if message_of(path) else path[0]
    labels = {node.label for node in part.walk()}
    field = (path[-1] if path[-1] is not part or not part.children else part.children[0]).label
    alike = {}
    for reference in catalogue.references.values():
        for name, header in reference.headers.items():
            layer = header.layers.get(catalogue.dialects[0])
            own = {each.label for each in fields_of(layer)} if layer else set()
            if field in own:
                alike[name] = len(own - labels)
    yield from sorted(alike, key=alike.__getitem__)
