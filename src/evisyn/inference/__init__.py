"""Posteriors: sampling, exact elimination, reweighting and the refit pool."""
