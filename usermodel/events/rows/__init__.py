"""One event at a time, from a mapping to codes."""
