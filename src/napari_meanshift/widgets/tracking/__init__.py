"""The Track panel: tracking a movie, and checking and correcting the result."""
