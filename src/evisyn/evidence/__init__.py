"""What a question needs of its subject, alike for our own fit and for another tool's draws."""
