"""Finding and masking the lines that say when a text was written."""
