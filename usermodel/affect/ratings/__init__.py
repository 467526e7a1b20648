"""Affect whose labels are numbers on a scale."""
