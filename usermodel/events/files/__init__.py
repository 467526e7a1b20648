"""Tables in files: finding, reading and writing them."""
