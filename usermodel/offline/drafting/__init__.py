"""Drafting a network from a log."""
