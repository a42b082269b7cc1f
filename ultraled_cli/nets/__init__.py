"""The networks, their weights, device choice and tiling."""
