"""Each parameter, declared once with its bounds and help, for every front and saved record."""
