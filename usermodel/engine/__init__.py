"""Plans a network and runs compiled passes over coded arrays."""
