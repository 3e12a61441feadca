"""The studies of Hill's thesis."""
