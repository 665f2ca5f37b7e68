"""Network meta-analysis: a table of trials becomes a BUGS model, and questions about it."""
