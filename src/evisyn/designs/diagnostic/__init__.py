"""Combining diagnostic tests, with a gold standard or without one."""
