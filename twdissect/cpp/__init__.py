"""C++ headers in, constants and struct layouts out. Nothing here knows of packets.

`folder` finds the files, `preprocessor` runs pcpp over them, and tree-sitter parses the result. `scopes`
indexes the names in it, `constants` works out numbers, and `structs` the records of `layouts`.
"""
