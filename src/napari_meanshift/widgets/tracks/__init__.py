"""Loading tracks, and grouping them by their motion."""
