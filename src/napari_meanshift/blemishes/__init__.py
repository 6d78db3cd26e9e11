"""Pixels that show no specimen: the camera's defects, fill, and burnt-in marks."""
