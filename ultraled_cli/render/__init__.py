"""From clean camera RGB to the values of an output file."""
