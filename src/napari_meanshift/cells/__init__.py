"""Whole cells: bounded by membranes, or grown from their nuclei; and what is in them."""
