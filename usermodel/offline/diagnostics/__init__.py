"""How sure a model is: its size and fit, intervals on its numbers, durations and paths."""
