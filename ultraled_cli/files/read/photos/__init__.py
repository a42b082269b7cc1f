"""Decoders for each kind of finished picture."""
