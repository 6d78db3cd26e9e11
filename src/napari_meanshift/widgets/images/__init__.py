"""The panels that work on images: Filter, Segment and Objects, on one base."""
