"""From pixels to objects, and from labels to numbers. Plain arrays and tables only."""
