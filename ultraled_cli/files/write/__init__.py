"""Encoders: a picture becomes a file."""
