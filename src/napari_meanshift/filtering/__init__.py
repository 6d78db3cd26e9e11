"""Mean-shift filtering: each pixel climbs to its mode."""
