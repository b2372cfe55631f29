"""The Scapy layers of Teeworlds: packet headers, chunks, messages and snapshot items."""
