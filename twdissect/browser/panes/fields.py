"""The field tree. What is folded, and the field that is selected, carry over from one packet to the next."""

from rich.text import Text

from twdissect.browser.details import Details, Path
from twdissect.browser.panes.outline import INDENT, Outline, OutlineLine
from twdissect.browser.panes.pane import Pane, bind, titled
from twdissect.common.text import printable
from twdissect.engine.game import title_of
from twdissect.fields.node import NodeNote
from twdissect.model.item_nodes import ItemNode
from twdissect.model.tree import HEADER, Branch, FramingNode

Labels = tuple[str, ...]


class FieldTree(Pane):
    BINDINGS = [bind("left,h", "fold"), bind("right,l", "unfold"), bind("enter,space", "toggle_fold")]

    def __init__(self, opens_items: bool) -> None:
        super().__init__("fields")
        self.details: Details | None = None
        self._opens_items = opens_items
        self._lines: list[OutlineLine] = []
        self._opened: dict[Labels, bool] = {}  # by the user
        self._revealed: set[Labels] = set()  # opened in this packet only, to show a field
        self._wanted: Labels = ()

    @property
    def path(self) -> Path:
        return self._lines[self.cursor].path if self._lines else ()

    @property
    def note(self) -> NodeNote | None:
        return self._lines[self.cursor].note if self._lines else None

    def count(self) -> int:
        return len(self._lines)

    def line(self, index: int) -> Text:
        return self._lines[index].text

    def heading(self) -> Text:
        if self.details is None:
            return super().heading()
        packet = self.details.packet
        # Once the headings of the first line are out of sight, they take the dialect's place.
        above = self._lines[self.top].path[:-1] if self.top < len(self._lines) else ()
        named = [node.label for node in above if isinstance(node, Branch | ItemNode)]
        return titled(f"frame {packet.frame}", printable(": ".join(named)) or title_of(packet.dialect))

    def show(self, details: Details | None) -> None:
        self.details, self._revealed = details, set()
        self.scroll_to_line(0)
        self._lay_out()
        labels = [_labels(line.path) for line in self._lines]
        starts = (self._wanted[:depth] for depth in range(len(self._wanted), 0, -1))
        self.place(next((labels.index(each) for each in starts if each in labels), 0), is_far=True)

    def select(self, path: Path, note: NodeNote | None = None) -> None:
        """Unfolds what hides the node."""
        self._revealed = {_labels(path[:depth]) for depth in range(1, len(path))}
        self._lay_out()
        self._return_to(path, note)
        self._wanted = _labels(path)

    def move(self, index: int) -> None:
        super().move(index)
        self._wanted = _labels(self.path)

    def action_fold(self) -> None:
        """On a line that is not unfolded, it goes to the parent."""
        if self._is_unfolded():
            self.action_toggle_fold()
        else:
            self._return_to(self.path[:-1] or self.path)
            self.move(self.cursor)

    def action_unfold(self) -> None:
        if self._is_unfolded():
            self.move(self.cursor + 1)
        else:
            self.action_toggle_fold()

    def action_toggle_fold(self) -> None:
        if (path := self.path) and path[-1].children:
            self._opened[_labels(path)] = not self._is_open(path)
            self._revealed.discard(_labels(path))
            self._lay_out()
            self._return_to(path)
            self.move(self.cursor)

    def click_line(self, index: int, column: int, is_double: bool) -> None:
        self.move(index)
        if is_double or 0 <= column - INDENT * (len(self.path) - 1) <= INDENT:
            self.action_toggle_fold()

    def on_resize(self) -> None:
        path, note = self.path, self.note
        self._lay_out()
        self._return_to(path, note)

    def _return_to(self, path: Path, note: NodeNote | None = None) -> None:
        of_node = [index for index, line in enumerate(self._lines) if path and line.path[-1] is path[-1]]
        own = [index for index in of_node if self._lines[index].note is note] or [0]
        self.reveal(own[-1], is_far=True)  # all of it, if it runs over several lines
        self.reveal(min(of_node, default=0))  # and the field that a note is about
        self.place(own[0])

    def _is_unfolded(self) -> bool:
        return bool(self.path and self.path[-1].children) and self._is_open(self.path)

    def _is_open(self, path: Path) -> bool:
        labels, node = _labels(path), path[-1]
        if labels in self._revealed:
            return True
        if labels in self._opened:
            return self._opened[labels]
        has_notes = self.details and self.details.packet.notes
        if has_notes and any(each.notes for child in node.children for each in child.walk()):
            return True
        if isinstance(node, ItemNode):
            return self._opens_items
        return not isinstance(node, FramingNode) and not (isinstance(node, Branch) and node.label == HEADER)

    def _lay_out(self) -> None:
        self._lines, self.cursor = [], 0
        if self.details:
            outline = Outline(self.details, self._is_open, self.line_width, self.app.console)
            self._lines = list(outline.lines(self.details.tree))
        self.lines_changed()


def _labels(path: Path) -> Labels:
    return tuple(node.label for node in path)
