"""Segmenting: modes are grouped into regions, and regions merged into a tree."""
