"""Grouping tracks by their motion."""
