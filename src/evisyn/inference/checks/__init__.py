"""Whether a fit can be trusted, including what R-hat cannot see."""
