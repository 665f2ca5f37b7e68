"""Files in. Readers return plain model objects and arrays."""
