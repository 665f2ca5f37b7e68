"""Small random models with exact answers, to test the errors that evisyn states."""
