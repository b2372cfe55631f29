"""Seeded sessions against the real servers, each with one fault or none. README.md is the manual."""
