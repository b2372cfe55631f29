"""From a datagram to a packet, with no knowledge of its connection."""
