"""The public functions: they check their input, resolve the parameters and run the passes."""
