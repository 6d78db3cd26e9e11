"""Sample data that needs no download and no display."""
