"""Value of information: a regression on what would be learned, then a loss on its fitted values."""
