"""Cells grown from their nuclei."""
