"""Decoders: a file becomes a frame or a photo."""
