"""Tracking every object of a movie, with its divisions."""
