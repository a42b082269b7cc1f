"""Array maths. Nothing here opens a file."""
