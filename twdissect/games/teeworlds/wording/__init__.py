"""Puts into words the facts that the parser and the observers record. No rule is decided here."""
