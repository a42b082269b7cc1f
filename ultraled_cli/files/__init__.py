"""Reading and writing pictures, metadata and stored settings."""
