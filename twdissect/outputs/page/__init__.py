"""`stats --html`: the report as one page to pass on, which needs no network and no script."""
