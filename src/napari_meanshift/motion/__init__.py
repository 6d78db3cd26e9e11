"""Following points and grouping tracks, on plain arrays."""
