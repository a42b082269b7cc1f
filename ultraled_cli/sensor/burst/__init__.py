"""Aligning the frames of a burst, and merging them into the first one's own mosaic."""
