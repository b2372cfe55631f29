"""The Scapy layers of Metin2: one table of packets for each of its five directions."""
