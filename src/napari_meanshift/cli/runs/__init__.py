"""What the image commands do, by one path for a file and for a batch. Imported late."""
