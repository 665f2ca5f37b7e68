"""The models that are run through both evisyn and JAGS."""

import tomllib
from pathlib import Path

FOLDER = Path(__file__).parent / "formats" / "bugs"
MODELS = tomllib.loads((FOLDER / "models.toml").read_text(encoding="utf-8"))
ANSWERS = FOLDER / "jags_answers.json"
