"""Devices and tiles."""
