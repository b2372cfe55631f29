"""`twdissect export`: chat and positions as CSV, and downloaded maps as files."""
