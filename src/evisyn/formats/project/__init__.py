"""The project's own TOML files: analyses, trials and diagnoses."""
