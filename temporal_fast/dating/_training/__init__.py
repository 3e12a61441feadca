"""Training a dater."""
