"""The members of a dater, each of which scores the years on its own."""
