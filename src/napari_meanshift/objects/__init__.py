"""Finding objects: one label for each nucleus or spot."""
