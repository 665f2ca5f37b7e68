"""Draws in from any tool, and out to others."""
