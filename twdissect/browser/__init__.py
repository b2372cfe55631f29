"""The terminal browser: a packet list, the field tree, the bytes and the world, on Textual.

`store` holds a capture of any size and knows no screen. `panes` draw, `filtering` serves the filter line, and
`screens` put them together. `keys` binds each key to one of the `commands`, and `app` runs it all.

To add a view, subclass `Pane`, and give `keys` a command that pushes an `Overlay` of it. A `Job` does any
long work, and the pane's `update` is called as the job progresses.

Textual reads a plain string as markup, so it is given none: every line is drawn from a rich `Text`.
"""
