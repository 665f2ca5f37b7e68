"""Make the stored JAGS answers again: `python validation/language.py [MODEL...]`.

Needs R with rjags and jsonlite. tests/formats/bugs/test_against_jags.py compares evisyn with them.
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from jags_models import ANSWERS, MODELS

# Errors come from the means of 100 long batches, so they allow for JAGS's autocorrelation.
RECIPE = r"""
suppressMessages({library(rjags); library(jsonlite)})
values <- function(text) { found <- new.env(); eval(parse(text = text), found); as.list(found) }
error <- function(x) sd(colMeans(matrix(x, ncol = 100))) / 10
answers <- lapply(fromJSON(file("stdin"), simplifyVector = FALSE), function(case) try({
  if (grepl("dscaled", case$model)) {
    load.module("glm", quiet = TRUE); on.exit(unload.module("glm", quiet = TRUE))
  }
  inits <- lapply(1:4, function(chain)
    c(values(case$inits), .RNG.name = "base::Mersenne-Twister", .RNG.seed = chain))
  model <- suppressWarnings(
    jags.model(textConnection(case$model), values(case$data), inits, 4, 2000, quiet = TRUE))
  update(model, 2000, progress.bar = "none")
  draws <- as.matrix(coda.samples(model, unlist(case$watch), 12500, progress.bar = "none"))
  sapply(colnames(draws), simplify = FALSE, function(name) {
    x <- draws[, name]; squares <- (x - mean(x))^2
    c(mean(x), error(x), mean(squares), error(squares))
  })
}))
answers <- Filter(is.list, answers)
cat(toJSON(list(version = as.character(jags.version()), answers = answers), digits = I(7)))
"""


def for_jags(case):
    model = case.get("jags_model", case["model"])
    for ours, theirs in case.get("jags_changes", ()):
        assert ours in model, ours
        model = model.replace(ours, theirs)
    data, inits = case.get("jags_data", case["data"]), case.get("jags_inits", "")
    return {"model": model, "data": data, "inits": inits, "watch": case["watch"]}


def main(names):
    cases = json.dumps({name: for_jags(MODELS[name]) for name in names or MODELS})
    with TemporaryDirectory() as folder:
        script = Path(folder, "recipe.R")
        script.write_text(RECIPE)
        found = json.loads(subprocess.check_output(["Rscript", script], input=cases, text=True))
    failed = [name for name in names or MODELS if name not in found["answers"]]
    answers = (json.loads(ANSWERS.read_text())["answers"] if names else {}) | found["answers"]
    rows = ",\n".join(f"  {json.dumps(name)}: {json.dumps(answers[name])}" for name in answers)
    head = {"jags": found["version"][0], "columns": ["mean", "se", "variance", "se"]}
    ANSWERS.write_text(f'{json.dumps(head)[:-1]}, "answers": {{\n{rows}\n}}}}\n')
    if failed:
        sys.exit(f"JAGS could not run: {', '.join(failed)}")


if __name__ == "__main__":
    main(sys.argv[1:])
