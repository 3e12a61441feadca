"""The `evaluate` command, for each kind of model."""
