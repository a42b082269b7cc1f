"""What a user keeps between runs: the config, models and noise profiles."""
