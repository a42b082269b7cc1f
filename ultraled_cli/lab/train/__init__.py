"""Training each network."""
