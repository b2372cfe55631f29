"""Takes a fork's packets from its C++ source, which is read and never compiled or run.

`side` finds a server's or a client's files, and has `cpp` read them. `tables` ties each opcode to its
struct, with the help of `usage` and `classic`. `fork` joins the two sides and makes the layers, whose fields
come from `fields`. `report`, `comparison` and `python_file` are the three forms of `twdissect headers`.
`sub_layers` and `database` add the bodies that code writes, by `bodies`.
`transport` and `sub_packets` read what else the sides must share, and `syserr` explains a line of their logs.
"""
