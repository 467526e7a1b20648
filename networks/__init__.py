"""Ready networks, loaded by name with `usermodel.load`."""
