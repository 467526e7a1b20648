"""The network file: from plain data to variables, and back."""
