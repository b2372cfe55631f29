"""Commands that change what is in sight: panes, the world, secrets, and the overlays."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from rich.console import Group, RenderableType
from rich.text import Text

from twdissect.browser.commands.filters import apply_filter
from twdissect.browser.commands.navigation import go_to_frame
from twdissect.browser.details import Path, message_of
from twdissect.browser.panes.connections import ConnectionTable
from twdissect.browser.panes.diagram import DiagramPane
from twdissect.browser.panes.page import TextPage, laid_out
from twdissect.browser.screens.base import Overlay
from twdissect.browser.screens.packets import PacketScreen
from twdissect.common.text import printable
from twdissect.fields.foreign import fields_of
from twdissect.model.item_nodes import ItemNode
from twdissect.model.tree import LEFT_OVER, Branch, FramingNode
from twdissect.outputs import explain
from twdissect.outputs.stats import summary
from twdissect.outputs.stats.clock import Clock
from twdissect.outputs.stats.groups import row_groups
from twdissect.outputs.stats.timeline_text import timeline_blocks

MOST_TIMELINE_ROWS = 128


def next_pane(screen: PacketScreen, by: int) -> None:
    panes = screen.panes()
    screen.pane = panes[(panes.index(screen.pane) + by) % len(panes)]
    screen.rearrange()


def toggle_zoom(screen: PacketScreen) -> None:
    screen.is_zoomed = not screen.is_zoomed
    screen.rearrange()


def toggle_world(screen: PacketScreen) -> None:
    screen.wants_world, screen.is_zoomed = screen.actors not in screen.panes(), False
    screen.rearrange()


def toggle_secrets(screen: PacketScreen) -> None:
    session = screen.session
    if session.capture.settings.show_secrets:
        session.say("With --show-secrets, nothing is masked.", "warning")
    else:
        session.display = session.display._replace(show_secrets=not session.display.show_secrets)
        screen.show_details()


def cancel(screen: PacketScreen) -> None:
    """Undoes the nearest thing: work that is running, the zoom, and at last the filter."""
    session = screen.session
    if session.search:
        session.search.is_cancelled, session.search = True, None
    elif session.filter_pass and session.is_filtering:
        session.filter_pass.is_cancelled, screen.packets.wanted = True, None
    elif screen.is_zoomed:
        toggle_zoom(screen)
    elif session.matches:
        apply_filter(screen, "")


async def toggle_connections(screen: PacketScreen) -> None:
    def enter(number: int) -> None:
        screen.close_overlays()
        screen.pane = screen.packets
        screen.rearrange()
        apply_filter(screen, f"connection == {number}")

    if _makes_way_for(screen, "connections"):
        table = ConnectionTable(screen.session, _selected_connection(screen), enter)
        details = TextPage("details", table.details, lambda: table.selected)
        await screen.app.push_screen(Overlay(screen.session, table, details))


async def toggle_timeline(screen: PacketScreen) -> None:
    def content(width: int) -> RenderableType:
        if (report := counting.report) is None:
            return Text("Counting…", "faint")
        clock = Clock(report.origin, screen.session.capture.time_format)
        verdict = summary.findings(report, clock, False)[: summary.VERDICT_SENTENCES]
        blocks = timeline_blocks(report, row_groups(report, MOST_TIMELINE_ROWS), clock, width)
        return Group(Text(printable(" ".join(verdict)), "title"), "", laid_out(blocks, width))

    if _makes_way_for(screen, "timeline"):
        counting = screen.session.count_connections()
        page = TextPage("timeline", content, lambda: counting.report)
        await screen.app.push_screen(Overlay(screen.session, page))


async def toggle_diagram(screen: PacketScreen) -> None:
    """Of the connection under the cursor, in the list or among the connections."""

    def enter(frame: int) -> None:
        screen.close_overlays()
        go_to_frame(screen, frame)

    number = _selected_connection(screen)
    for table in screen.app.screen.query(ConnectionTable):
        number = table.selected.connection if table.selected else None
    if number is not None and _makes_way_for(screen, "diagram"):
        await screen.app.push_screen(Overlay(screen.session, DiagramPane(screen.session, number, enter)))


def _makes_way_for(screen: PacketScreen, name: str) -> bool:
    """Closes all overlays. False if this one was on top, since its key then closes it."""
    was_open = screen.app.screen.name == name
    screen.close_overlays()
    return not was_open


def _selected_connection(screen: PacketScreen) -> int | None:
    return None if screen.selected is None else screen.session.rows[screen.selected].connection


async def explain_selected(screen: PacketScreen) -> None:
    details, path = screen.details(), screen.subject()
    if not (details and path):
        return
    catalogue = explain.Catalogue.of(screen.session.capture.settings.registry, details.packet.dialect)
    note = screen.fields.note
    for name in [note.code] if note else _subjects(path, catalogue):
        content = partial(explain.article, name, catalogue)
        with suppress(explain.NotFound):
            content(screen.size.width)
            await screen.app.push_screen(Overlay(screen.session, TextPage(f"explain {name}", content)))
            return
    screen.session.say(f"There is no page that explains {path[-1].label}.", "warning")


def _subjects(path: Path, catalogue: explain.Catalogue) -> Iterator[str]:
    """What the selected node is part of, from the nearest: the page of a layer explains its fields too."""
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
