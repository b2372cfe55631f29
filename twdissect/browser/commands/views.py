"""Commands that change what is in sight: panes, the world, secrets, the connections and `explain`."""

from collections.abc import Iterator
from functools import partial

from rich.console import Group

from twdissect.browser.commands.filters import apply_filter, show_connection
from twdissect.browser.details import FramingNode, Path, message_of
from twdissect.browser.store.passes import ConnectionsPass
from twdissect.browser.window import View, Window
from twdissect.fields.foreign import fields_of
from twdissect.fields.item_nodes import ItemNode
from twdissect.model.tree import LEFT_OVER, Branch
from twdissect.outputs import explain
from twdissect.outputs.stats.connection_text import connection_details


def next_pane(window: Window, by: int) -> None:
    if window.view is not View.PAGE:
        panes = (
            window.panes() if window.view is View.PACKETS else [window.connections, window.connection_page]
        )
        window.activate(panes[(panes.index(window.active) + by) % len(panes)])


def toggle_zoom(window: Window) -> None:
    window.is_zoomed = not window.is_zoomed
    window.rearrange()


def toggle_world(window: Window) -> None:
    window.wants_world, window.is_zoomed = not window.has_world, False
    window.rearrange()


def toggle_secrets(window: Window) -> None:
    session = window.session
    if session.capture.settings.show_secrets:
        window.say("With --show-secrets, nothing is masked.", "warning")
        return
    session.reading = session.reading._replace(show_secrets=not session.reading.show_secrets)
    window.show_details()


def leave(window: Window) -> None:
    """Undoes the nearest thing: a page, work that is running, the zoom, and at last the filter."""
    session = window.session
    if window.view is not View.PACKETS:
        window.open_view(window.views[-2])
    elif session.search:
        session.search.cancel()
        session.search = None
    elif session.filter_pass and session.is_filtering:
        session.filter_pass.cancel()
        window.wanted_packet = None
    elif window.is_zoomed:
        toggle_zoom(window)
    elif session.matches:
        apply_filter(window, "")


def quit_or_leave(window: Window) -> None:
    if window.view is View.PACKETS:
        window.app.exit()
    else:
        leave(window)


def toggle_connections(window: Window) -> None:
    session, table = window.session, window.connections
    if window.view is View.CONNECTIONS:
        leave(window)
        return
    session.connections_pass = session.connections_pass or ConnectionsPass(session.loader).start()
    table.when_moved = partial(_describe_connection, window)
    table.when_entered = lambda connection: _enter_connection(window, connection.connection)
    table.wanted = None if window.selected is None else session.rows[window.selected].connection
    table.report, window.connection_pane = None, table
    window.open_view(View.CONNECTIONS)


def _enter_connection(window: Window, number: int) -> None:
    window.pane = window.packets
    show_connection(window, number)


def update_connections(window: Window) -> None:
    counting = window.session.connections_pass
    if counting and counting.report and counting.report is not window.connections.report:
        window.connections.show(counting.report)
        _describe_connection(window)
        if unlisted := counting.report.unlisted.connections:
            window.say(f"{unlisted:,} small connections are too many to list.", "warning")


def _describe_connection(window: Window) -> None:
    report, connection = window.connections.report, window.connections.selected
    if report and connection:
        _heading, *blocks = connection_details(connection, report.origin)
        ends = f"  {connection.client} → {connection.server}" if connection.client else ""
        window.connection_page.show(f"connection {connection.connection}{ends}", lambda width: Group(*blocks))


def explain_selected(window: Window) -> None:
    details = window.details()
    if details is None or not window.fields.path:
        return
    catalogue = explain.Catalogue.of(window.session.capture.settings.registry, details.packet.dialect)
    for name in _subjects(window, catalogue):
        try:
            explain.article(name, catalogue, window.size.width)
        except explain.NotFound:
            continue
        window.open_page(f"explain {name}", partial(explain.article, name, catalogue))
        return
    window.say(f"There is no page on {window.subject()[-1].label}.", "warning")


def _subjects(window: Window, catalogue: explain.Catalogue) -> Iterator[str]:
    """What the selected node is part of, from the nearest: the page of a layer explains its fields too."""
    if note := window.fields.note:
        yield note.code
    path = window.subject()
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
        for name, frame in reference.frames.items():
            layer = frame.layers.get(catalogue.dialects[0])
            own = {each.label for each in fields_of(layer)} if layer else set()
            if field in own:
                alike[name] = len(own - labels)
    yield from sorted(alike, key=alike.__getitem__)
