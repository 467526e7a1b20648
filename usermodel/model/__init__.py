"""Variables, distributions, validation and the file format."""
