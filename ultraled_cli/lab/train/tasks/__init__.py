"""What each network learns from: its examples and its loss."""
