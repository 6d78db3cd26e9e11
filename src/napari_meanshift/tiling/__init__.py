"""Tiles, halos, dask passes and the scratch stores between them."""
