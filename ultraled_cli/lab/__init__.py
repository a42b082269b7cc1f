"""Synthesis, training, calibration and evaluation."""
