"""Many files: shared estimates, resuming and tables. One file is a batch of one."""
