"""Which evidence disagrees: sources predicted from the rest, node splits and score checks."""
