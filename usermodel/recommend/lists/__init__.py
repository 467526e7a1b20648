"""Ranking items by what people will use and like."""
