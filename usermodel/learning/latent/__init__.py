"""Finding states that have no labels: starting points, restarts, splits and merges."""
