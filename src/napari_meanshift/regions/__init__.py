"""From modes to regions, objects and measurements, on plain arrays."""
