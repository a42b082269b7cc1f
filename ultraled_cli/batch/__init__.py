"""Many files: planning outputs, and overlapping reading, the networks and writing."""
