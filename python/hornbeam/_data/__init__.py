"""The input layer that every model shares: tables, labels, weights and groups."""
