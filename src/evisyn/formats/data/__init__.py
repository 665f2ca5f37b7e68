"""A model's data and initial values."""
