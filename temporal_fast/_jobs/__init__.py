"""Running a model over a collection."""
