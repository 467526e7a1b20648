"""One event at a time: beliefs as bytes, and all that can be done with them."""
