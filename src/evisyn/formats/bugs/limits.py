"""How large a model may be. Each limit is far above real use, and is checked before the work."""

MAX_TEXT = 2_000_000
MAX_NESTING = 100
MAX_LOOP_DEPTH = 20
MAX_DIMENSIONS = 12
MAX_NODES = 5_000_000
MAX_LINKS = 30_000_000
