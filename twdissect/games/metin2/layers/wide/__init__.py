"""The layers of the 16-bit framing. They are imported only when such a stream is met."""
