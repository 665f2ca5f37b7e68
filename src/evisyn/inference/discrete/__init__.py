"""Discrete unknowns: each method rewrites the model without them, and restores them afterwards."""
