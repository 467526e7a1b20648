"""Scoring networks on held-out users."""
