"""What fills the terminal: the packets, and over them the connections or a page of text."""
