"""What is in cells: their nuclei, cytoplasm and spots, as tables."""
