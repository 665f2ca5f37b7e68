"""Bayesian networks of discrete and conditional Gaussian nodes, and findings on them."""
