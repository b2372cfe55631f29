"""The file formats of captures: pcap, pcapng and traffic logs, plain or compressed."""
