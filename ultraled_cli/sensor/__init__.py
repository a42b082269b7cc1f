"""Measuring and correcting the samples of a whole frame. No torch here."""
