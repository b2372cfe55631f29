"""One file per way of showing records. None parses bytes, or asks which game it is."""
