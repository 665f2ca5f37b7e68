"""Rewrites that give the sampler better coordinates and leave the posterior as it is."""
