"""Following targets from frame to frame: mean shift finds each one, and its template places it."""
