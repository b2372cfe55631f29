"""The terminal browser: a packet list, the field tree, the bytes and the world, on Textual.

`store` holds a capture of any size and knows no screen. `panes` draw, `filtering` serves the filter line, and
`window` puts them together. `keys` ties each key to one of the `commands`, and `app` runs it all.

Textual reads a plain string as markup, so it is given none: every line is drawn from a rich `Text`.
"""
