"""Initial values are never taken for data, and data never for initial values."""

import pytest
from helpers import assert_close, cli_json, run_cli

import evisyn

MODEL = """model {
  prevalence ~ dbeta(1, 1); diagnosed ~ dbeta(1, 1); later ~ dbin(prevalence, 100)
  for (i in 1:2) { positive[i] ~ dbin(prevalence, tested[i]) }
  aware ~ dbin(diagnosed, sum(positive[]))
  register ~ dpois(population * prevalence * diagnosed)
  undiagnosed <- population * prevalence * (1 - diagnosed)
}"""
DATA = "list(positive=c(21,34), tested=c(1500,2100), aware=39, register=2150, population=200000)"


def files(folder, **texts):
    for name, text in texts.items():
        (folder / f"{name}.txt").write_text(text)
    return [folder / f"{name}.txt" for name in texts]


@pytest.mark.parametrize(
    "inits",
    [
        "list(prevalence=0.02)",
        "list(prevalence=0.02, diagnosed=0.5)",
        "diagnosed <- 0.5; later <- 2",
    ],
)
def test_a_file_that_only_fixes_parameters_is_a_question(inits, tmp_path):
    model, data, start = files(tmp_path, model=MODEL, data=DATA, start=inits)
    refused = run_cli("audit", model, data, start)
    assert refused.exit_code == 2 and "--inits start.txt" in refused.stderr
    found = cli_json("fit", model, data, "--inits", start, "--target", "undiagnosed")
    assert_close(found["posterior"][0]["mean"], 909, found["posterior"][0]["mcse"], 2)
    assert found["inputs"][-1]["read_as"] == "initial values"


def test_an_analysis_file_may_say_that_they_are_data(tmp_path):
    files(tmp_path, model=MODEL, data=DATA, known="list(prevalence=0.02)")
    (tmp_path / "a.toml").write_text('model = "model.txt"\ndata = ["data.txt", "known.txt"]')
    model = evisyn.load(tmp_path / "a.toml").model
    assert model.names(model.parameters.nonzero()[0]) == ["diagnosed"]


@pytest.mark.parametrize("covariate", ["dnorm(m, 1)", "dnorm(0, 1)"])
def test_covariates_with_a_distribution_are_data(covariate, tmp_path):
    text = f"""model {{ b ~ dnorm(0, 1); m ~ dnorm(0, 1)
      for (i in 1:3) {{ x[i] ~ {covariate}; y[i] ~ dnorm(b * x[i], 1) }} }}"""
    given = files(tmp_path, model=text, y="y <- c(1, 2, 3)", x="x <- c(0.5, NA, 1.5)")
    assert evisyn.load(*given).model.observed.sum() == 5


def test_a_sole_file_may_fix_a_parameter_beside_its_observations(tmp_path):
    text = "model { m ~ dnorm(0, 1); s ~ dunif(0, 9); y ~ dnorm(m, 1 / s) }"
    assert (
        evisyn.load(*files(tmp_path, model=text, data="list(y=1, s=2)")).model.parameters.sum() == 1
    )


def test_a_model_with_every_parameter_fixed_ends_without_a_traceback():
    data = {"positive": [21, 34], "tested": [1500, 2100], "aware": 39, "register": 2150}
    data |= {"population": 2e5, "prevalence": 0.02, "diagnosed": 0.5, "later": 1}
    with pytest.raises(evisyn.InputError, match="nothing to estimate"):
        evisyn.audit(MODEL, data)


@pytest.mark.parametrize("name", ["start.txt", "start.csv", "a mapping"])
@pytest.mark.parametrize("prior", ["dnorm(0, 1)", "dnorm(mu, 1)"])
def test_an_array_whose_values_would_idle_the_observations(prior, name, tmp_path):
    text = (
        f"model {{ mu ~ dnorm(0, 1); for (i in 1:2) {{ t[i] ~ {prior}; y[i] ~ dnorm(t[i], 4) }} }}"
    )
    (start := tmp_path / name).write_text("t\n0\n0" if "csv" in name else "list(t=c(0, 0))")
    with pytest.raises(evisyn.InputError, match="looks like initial values"):
        evisyn.load(text, {"y": [1, 2]}, start if "." in name else {"t": [0, 0]})


def test_what_a_data_block_reads_is_not_called_unused():
    text = "data { y <- log(o) } model { m ~ dnorm(0, 1); y ~ dnorm(m, 1); z ~ dnorm(m, 1) }"
    (_, read) = evisyn.load(text, {"o": 2, "z": None, "stray": 1}).model.inputs
    assert read.detail == "constants o and z; not used: stray"
