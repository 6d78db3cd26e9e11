"""Cells within their membranes."""
