"""Live beliefs, one event at a time, and their store."""
