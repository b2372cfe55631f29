"""Small helpers that know neither packets nor games."""
