"""What drives the answer, what conflicts, and what is worth collecting next."""
