"""The peers that are reached through Python. `scripts/peers` runs them in the C benchmark."""
