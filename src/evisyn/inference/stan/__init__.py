"""Lowering a model to a Stan program, and running that program."""
