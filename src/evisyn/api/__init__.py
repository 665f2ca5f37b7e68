"""The public verbs: read the inputs, ask a question, return a result."""
