"""Tensor maths that the networks and the rendering share."""
