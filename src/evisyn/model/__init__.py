"""The model: an immutable graph of scalar nodes, its distributions and its evaluator."""
