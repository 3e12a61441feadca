"""From whatever a caller passes to a model to documents."""
