"""Huffman code, packed ints and deltas: bytes and numbers only, with no knowledge of any message."""
