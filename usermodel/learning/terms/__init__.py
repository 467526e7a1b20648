"""Learning effects and mixtures."""
