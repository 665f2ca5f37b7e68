"""Exact inference in networks, by variable elimination with a backward pass."""
