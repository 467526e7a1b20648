"""Where a tracker keeps its users."""
