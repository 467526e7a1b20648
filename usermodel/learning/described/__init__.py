"""Learning what texts say of states that are described in words."""
