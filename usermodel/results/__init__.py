"""Named results: beliefs, decisions and scores."""
