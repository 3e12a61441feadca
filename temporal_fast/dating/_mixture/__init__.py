"""Combining the members' scores into probabilities."""
