"""`twdissect stats`: `tally` counts packets into a `report`, which is the JSON, and which `tables` draws."""
