"""Hands each datagram to the game that it belongs to, and says what a game must provide."""
