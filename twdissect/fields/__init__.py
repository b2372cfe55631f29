"""What both games' layers stand on: field types, the registry, the decoder compiler and the walker."""
