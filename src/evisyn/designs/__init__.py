"""Study designs: a user's table or patient flow becomes a model."""
