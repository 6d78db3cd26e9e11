"""What every feature builds on: `Geometry`, `Image`, `Parameters`, `Operation` and `Result`."""
