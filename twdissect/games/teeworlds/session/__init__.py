"""What a connection remembers between packets: its handshake, sequence numbers and players."""
