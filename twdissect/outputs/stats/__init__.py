"""`twdissect stats`: `counter` sums packets up into a `report` (the JSON), which `report_text` prints."""
