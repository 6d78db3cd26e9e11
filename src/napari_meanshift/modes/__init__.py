"""The mode search on plain arrays: feature space, window, vector primitives, the climb."""
