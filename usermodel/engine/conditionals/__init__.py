"""Distributions that change with each event's inputs: effects and mixtures, and the past."""
