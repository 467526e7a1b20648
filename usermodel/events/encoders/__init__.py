"""Sentence encoders: finding one, running it, and scoring texts by their meaning."""
