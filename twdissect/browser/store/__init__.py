"""Holds a capture of any size in little memory, and gives back any of its packets.

A dissected packet takes up to 20 KB, so none is kept. One pass writes each packet's row of the list to a
temporary file, and the datagrams to another. A packet cannot be dissected alone, since snapshots, keys and
streams depend on what came before, so the pass also saves the dissector's state now and then. To show a
packet, the checkpoint before it is restored and the datagrams since are dissected again. A filter, a search
and the table of connections are jobs that each replay the datagrams.
"""
