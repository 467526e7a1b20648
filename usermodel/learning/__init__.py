"""Fitting networks to logs."""
