"""Files that hold running text."""
