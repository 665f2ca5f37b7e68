"""What is the answer? The posterior itself."""
