"""`twdissect export`: chat and positions as CSV, and maps and demos as files."""
