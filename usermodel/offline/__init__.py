"""Whole logs at once: replay, evaluate and simulate."""
