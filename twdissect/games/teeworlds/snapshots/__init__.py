"""Rebuilds snapshots from their parts and bases, and names their items."""
