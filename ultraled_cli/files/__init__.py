"""Reading and writing pictures and their metadata."""
