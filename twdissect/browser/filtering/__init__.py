"""What the filter line offers: completion, a history, and a filter made from a field."""
