"""The tracker over HTTP, for `usermodel serve`."""
