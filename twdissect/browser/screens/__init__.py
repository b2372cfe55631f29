"""What fills the terminal: the packets, or an overlay of other panes."""
