"""The member that reads words and word pairs."""
