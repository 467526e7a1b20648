"""From raw signals to the frame of an affect model."""
