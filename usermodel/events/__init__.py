"""Logs and dicts in, integer-coded arrays out."""
