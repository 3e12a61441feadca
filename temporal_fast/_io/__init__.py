"""Plumbing that every subpackage shares: files, JSON, records, processes and the terminal."""
