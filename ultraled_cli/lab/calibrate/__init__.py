"""Fitting a camera's noise to dark and flat frames."""
