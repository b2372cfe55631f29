"""What the stages pass on: records, notes, the field tree, and the settings of a run."""
