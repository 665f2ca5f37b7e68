"""Statistics on plain arrays. Nothing here knows of models, files or results."""
