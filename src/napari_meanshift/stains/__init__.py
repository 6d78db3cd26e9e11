"""Separating the stains of a slide: haematoxylin, and eosin or DAB."""
