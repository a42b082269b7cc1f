"""Scoring pictures and models."""
