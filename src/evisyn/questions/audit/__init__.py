"""Every question at once, in one report."""
