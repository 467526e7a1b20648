"""The `usermodel` command."""
