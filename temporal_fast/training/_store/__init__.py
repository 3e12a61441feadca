"""Saved models and experiments."""
