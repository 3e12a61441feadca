"""What the models share: saving and loading, precision, and parts of their networks."""
