"""The posterior under altered evidence, by weights or by a refit."""
