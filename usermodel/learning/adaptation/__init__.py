"""Adapting observation probabilities to a context, over shared transitions."""
