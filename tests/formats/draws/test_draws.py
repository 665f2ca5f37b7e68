"""Every layout of the same draws gives the same answer."""

import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import assert_close, cli_json, numbers_of, public_file, run_cli

import evisyn
from evisyn import InputError, Study
from evisyn.report.result import answer_of

K = 600


@pytest.fixture(scope="module")
def tables():
    a, b, noise = np.random.default_rng(0).standard_normal((3, K)).round(6)
    costs = pd.DataFrame({"Old": 100 + 5 * noise, "New": 300 + 50 * a + 5 * noise})
    effects = pd.DataFrame({"Old": 1 + noise / 10, "New": 1.2 + b / 10 + noise / 10})
    return pd.DataFrame({"a": a, "b": b}), costs, effects


def values(result):
    return [*result.evpi["value"], *result.evppi["value"]]


@pytest.fixture(scope="module")
def expected(tables):
    parameters, costs, effects = tables
    benefits = (1000 * effects - costs).to_numpy()
    found = values(evisyn.voi(parameters, net_benefit=benefits))
    assert found[0] == pytest.approx(benefits.max(axis=1).mean() - benefits.mean(axis=0).max())
    return pytest.approx(found)


def write(folder, **tables):
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return [folder / f"{name}.csv" for name in tables]


@pytest.mark.parametrize(
    ("cost", "effect"),
    [("Total cost {}", "QALYs {}"), ("c_{}", "e_{}"), ("{}.cost", "utility{}"), ("{}", "LY ({})")],
)
def test_options_are_matched_whatever_their_names_share(tables, expected, cost, effect):
    parameters, costs, effects = tables
    costs = costs.rename(columns=cost.format)
    effects = effects[["New", "Old"]].rename(columns=effect.format)
    apart = evisyn.voi(parameters, costs=costs, effects=effects, threshold=1000)
    whole = pd.concat([parameters, costs, effects], axis=1)
    together = evisyn.voi(whole, costs=list(costs), effects=list(effects), threshold=1000)
    for result in (apart, together):
        assert values(result) == expected
        assert not any("paired" in warning for warning in result.warnings)


def test_options_that_do_not_match_are_paired_openly_or_refused(tables, expected):
    parameters, costs, effects = tables

    def valued(*names):
        own = effects.set_axis(names, axis=1)
        return evisyn.voi(parameters, costs=costs, effects=own, threshold=1000)

    result = valued("Placebo", "Drug")
    assert values(result) == expected
    assert any("cost[Old] with effect[Placebo]" in warning for warning in result.warnings)
    with pytest.raises(InputError, match="same names, or the same order"):
        valued("New drug", "Standard")
    with pytest.raises(InputError, match="same names, or the same order"):
        valued("Old + New", "Old")


@pytest.mark.parametrize(
    "names", [("test+", "test-"), ("<65", ">65"), ("1.5 mg", "15 mg"), ("Care", "Care+")]
)
def test_options_may_differ_only_in_their_signs(tables, expected, names):
    parameters, costs, effects = tables
    costs, effects = costs.set_axis(names, axis=1), effects.set_axis(names, axis=1).iloc[:, ::-1]
    assert values(evisyn.voi(parameters, costs=costs, effects=effects, threshold=1000)) == expected


@pytest.mark.parametrize("labels", [np.arange(K) * 5, np.delete(np.arange(K + 1), 7), "sim"])
def test_any_names_that_the_tables_share_must_be_in_one_order(tables, labels):
    labels = [f"sim{n}" for n in range(K)] if isinstance(labels, str) else labels
    parameters, costs, effects = (table.set_axis(labels) for table in tables)
    with pytest.raises(InputError, match="different orders"):
        evisyn.voi(parameters.sort_values("a"), costs=costs, effects=effects, threshold=1000)


def test_run_numbers_with_a_gap_are_not_an_option(tables, expected):
    runs = {"PSA run": np.delete(np.arange(K + 1), 7)}
    parameters, costs, effects = (table.assign(**runs) for table in tables)
    assert values(evisyn.voi(parameters, costs=costs, effects=effects, threshold=1000)) == expected


def test_an_option_is_not_named_for_its_cost(tables):
    parameters, costs, effects = tables
    result = evisyn.voi(parameters, costs=costs.add_prefix("Cost "), effects=effects, threshold=9)
    assert result.options["option"].tolist() == ["Old", "New"]


def test_a_table_sorted_by_itself_is_known_by_its_row_names(tmp_path, tables, expected):
    parameters, costs, effects = tables
    paths = [tmp_path / f"{name}.csv" for name in ("parameters", "costs", "effects")]
    for path, table in zip(paths, (parameters.sort_values("a"), costs, effects), strict=True):
        table.to_csv(path)
    with pytest.raises(InputError, match="different orders"):
        evisyn.voi(*paths, threshold=1000)
    with pytest.raises(InputError, match="different orders"):
        evisyn.voi(parameters.sort_values("a"), costs=costs, effects=effects, threshold=1000)
    sampled = parameters.set_axis(np.random.default_rng(0).choice(10 * K, K, replace=False))
    assert values(evisyn.voi(sampled, costs=costs, effects=effects, threshold=1000)) == expected


def test_three_tables(tmp_path, tables, expected):
    parameters, costs, effects = tables
    numbered = costs.assign(Sim=range(1, K + 1))
    files = write(tmp_path, QALYs=effects[["New", "Old"]], inputs=parameters, psaCosts=numbered)
    result = evisyn.voi(*files, threshold=1000)
    assert values(result) == expected
    assert result.options["option"].tolist() == ["Old", "New"]
    icer = (costs["New"] - costs["Old"]).mean() / (effects["New"] - effects["Old"]).mean()
    assert abs(result.thresholds["threshold"] - icer).min() < 0.5
    one, two, three = write(tmp_path, one=parameters, two=costs, three=effects)
    found = cli_json("voi", one, "--costs", two, "--effects", three, "--threshold", 1000)
    assert [row["value"] for row in found["evpi"] + found["evppi"]] == expected
    with pytest.raises(InputError, match='costs="FILE"'):
        evisyn.voi(one, two, three, threshold=1000)
    with pytest.raises(InputError, match="need a threshold"):
        evisyn.voi(*files)
    assert values(evisyn.voi(parameters, costs=costs, effects=effects, threshold=1000)) == expected


def test_an_analysis_file_of_draws(tmp_path, tables, expected):
    write(tmp_path, one=tables[0], two=tables[1], three=tables[2])
    (tmp_path / "psa.toml").write_text(
        'draws = "one.csv"\n[decision]\ncosts = "two.csv"\neffects = "three.csv"\n'
        'threshold = 1000\n[[study]]\nname = "s"\nmodel = "y ~ dnorm(b, n)"\nsizes = [1]'
    )
    result = evisyn.voi(tmp_path / "psa.toml")
    assert values(result) == expected
    assert_close(result.evsi["value"][0], 100 / np.sqrt(4 * np.pi), result.evsi["se"][0])
    assert len(result.provenance.inputs) == 4
    write(tmp_path, costs=tables[1], effects=tables[2])
    (tmp_path / "psa.toml").write_text(
        'draws = ["one.csv", "costs.csv", "effects.csv"]\n[decision]\nthreshold = 1000'
    )
    assert values(evisyn.voi(tmp_path / "psa.toml")) == expected


def test_a_workbook(tmp_path, tables, expected):
    with pd.ExcelWriter(tmp_path / "psa.xlsx") as book:
        for name, table in zip(("Parameters", "Costs", "Effects"), tables, strict=True):
            table.to_excel(book, sheet_name=name, index=False)
    assert values(evisyn.voi(tmp_path / "psa.xlsx", threshold=1000)) == expected


@pytest.mark.parametrize("cohort", [None, 1000])
def test_a_long_table(tables, expected, cohort):
    parameters, costs, effects = tables
    long = pd.concat(
        parameters.assign(
            **{".strategy_names": name, ".index": range(1, K + 1), "spent": costs[name]},
            **{".cost": costs[name], ".effect": effects[name]},
        )
        for name in costs
    )
    if cohort:
        long[[".cost", ".effect"]] *= cohort
        long[".n_indiv"] = cohort
    assert values(evisyn.voi(long, threshold=1000)) == expected
    with pytest.raises(InputError, match=r"row 600.*no row for New"):
        evisyn.voi(long[:-1], threshold=1000)


def test_cmdstan_and_coda(tmp_path, tables, expected):
    parameters, costs, effects = tables
    benefits = 1000 * effects - costs
    wide = parameters.assign(**{"nb.1": benefits["Old"], "nb.2": benefits["New"]})
    for chain in (0, 1):
        rows = wide[chain * 300 : chain * 300 + 300]
        stan = rows.assign(lp__=-rows["a"], stepsize__=0.9, divergent__=0)
        (tmp_path / f"output_{chain}.csv").write_text(
            "# method = sample\n#   num_warmup = 20\n#   save_warmup = true\n#   thin = 2\n"
            + (stan[:10] + 99).to_csv(index=False)
            + "# Adaptation terminated\n# 1.2, 0.3\n"
            + stan.to_csv(index=False, header=False)
            + "# \n#  Elapsed Time: 0.1 seconds (Warm-up)\n"
        )
        lines = (f"{i} {x!r}\n" for name in rows for i, x in enumerate(rows[name], 1001))
        (tmp_path / f"CODAchain{chain + 1}.txt").write_text("".join(lines))
    index = tmp_path / "CODAindex.txt"
    index.write_text("a 1 300\nb 301 600\nnb[1] 601 900\nnb[2] 901 1200\n")
    # The two chains change the error of the near tie, and so its correction, a little.
    close = pytest.approx(expected.expected, rel=0.01)
    assert values(evisyn.voi(*sorted(tmp_path.glob("output*")), net_benefit="nb")) == close
    assert values(evisyn.voi(index, net_benefit="nb")) == close
    # JAGS writes these for the monitors of pD and of means.
    (tmp_path / "CODAindex0.txt").write_text("pD 1 2\n")
    (tmp_path / "CODAchain0.txt").write_text("1  0.5\n2  0.7\n")
    (tmp_path / "CODAtable1.txt").write_text("a 0.1\n")
    assert values(evisyn.voi(index, net_benefit="nb")) == close
    assert values(evisyn.voi(*sorted(tmp_path.glob("CODA*")), net_benefit="nb")) == close
    (tmp_path / "CODAchain2.txt").write_text("1 0.5\n2 oops\n")
    with pytest.raises(InputError, match=r"CODAchain2\.txt, line 2"):
        evisyn.voi(index, net_benefit="nb")


def test_cmdstans_other_methods(tmp_path, tables):
    def written(name, table, *settings):
        comments = "".join(f"# {line}\n" for line in ("stan_version_major = 2", *settings))
        (tmp_path / name).write_text(comments + table.to_csv(index=False))
        return tmp_path / name

    draws = tables[0].assign(lp__=0.5)
    unwarmed = written("fixed.csv", draws, "method = sample", "num_warmup = 99", "save_warmup = 1")
    assert answer_of(evisyn.voi(unwarmed, targets="a")).answers.draws == K
    mean_first = written("advi.csv", draws, "method = variational")
    assert answer_of(evisyn.voi(mean_first, targets="a")).answers.draws == K - 1
    with pytest.raises(InputError, match="optimiser's steps"):
        evisyn.voi(written("mode.csv", draws, "method = optimize"), targets="a")
    generated = pd.DataFrame({"y.1": 2 * draws["a"] + draws["b"]})
    files = [
        written(f"{method}{start}.csv", table[start : start + K // 2], f"method = {method}")
        for method, table in (("sample", draws), ("generate_quantities", generated))
        for start in (0, K // 2)
    ]
    best = evisyn.voi(*files, targets="y[1]").evppi.iloc[0]
    assert best["parameters"] == ["a"]
    assert_close(best["value"], 4, best["se"])


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("jags"), reason="needs JAGS")
def test_coda_as_jags_writes_it(tmp_path):
    (tmp_path / "m.bug").write_text(
        "model { x[2] ~ dnorm(0, 1); x[3] ~ dnorm(0, 1); z ~ dnorm(x[3], 1); y <- 2 * x[2] + x[3] }"
    )
    (tmp_path / "d.R").write_text("z <- 1\n")
    monitors = ["x", "y", "deviance", "pD", "y, type(mean)"]
    script = ["load dic", "model in m.bug", "data in d.R", "compile, nchains(2)", "initialize"]
    script += [*(f"monitor {what}" for what in monitors), "update 2000", "coda *\n"]
    (tmp_path / "run.cmd").write_text("\n".join(script))
    subprocess.run(["jags", "run.cmd"], cwd=tmp_path, check=True, capture_output=True)
    found = evisyn.voi(tmp_path / "CODAindex.txt", targets="y").evppi
    assert found["parameters"].tolist() == [["x[2]"], ["x[3]"]]
    for row, truth in zip(found.itertuples(), (4, 0.5), strict=True):
        assert_close(row.value, truth, row.se)


def test_draws_need_neither_the_compiler_nor_the_sampler():
    code = (
        "import sys, evisyn; evisyn.voi({'x': range(99), 'y': range(99)}, targets='y');"
        "print([m for m in ('lark', 'stanli', 'evisyn.inference.sampler') if m in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_resampled_copies_are_not_new_draws():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((21, 500))[:, rng.integers(500, size=10_000)]
    result = evisyn.voi({"x": x[1:].T, "y": x[0]}, targets="y")
    y, copies = np.unique(x[0] - x[0].mean(), return_counts=True)
    error = np.linalg.norm(copies * (y**2 - x[0].var())) / 10_000
    assert result.evpi["se"][0] == pytest.approx(error, rel=0.3)
    # Twenty straight lines through 500 distinct draws would find this much.
    assert result.evppi["value"].sum() < 20 / 500


def test_discrete_draws_that_coincide_are_not_copies():
    x = np.random.default_rng(0).integers(2, size=(10_000, 8))
    [evpi] = evisyn.voi({"x": x, "y": x.sum(axis=1)}, targets="y").evpi.itertuples()
    # A binomial of 8 fair trials has variance 2 and fourth central moment 11.
    assert evpi.se == pytest.approx(np.sqrt((11 - 4) / 10_000), rel=0.3)


def test_saved_draws_read_back(tmp_path):
    text = """model { for (i in 1:2) { for (j in 2:3) { P[i, j] ~ dnorm(0, 1) } }
        y <- P[1, 3] + 2 * P[2, 2] }"""
    fit = evisyn.fit(text, draws=1000)
    asked = {"targets": "y", "parameters": ["P", "P[1,3], P[2,2]"]}
    own = numbers_of(evisyn.voi(fit, **asked).to_dict())
    assert own["evppi"][0]["parameters"] == ["P[1,3]", "P[2,2]"]
    for name in ("draws.csv", "draws.nc"):
        fit.save_draws(tmp_path / name)
    for source in (tmp_path / "draws.csv", tmp_path / "draws.nc", fit.to_datatree()):
        assert numbers_of(evisyn.voi(source, **asked).to_dict()) == own
        assert len(evisyn.voi(source, targets="y").evppi) == 4


def test_sorted_rows_are_not_a_stuck_chain(tables):
    table = tables[0].assign(y=tables[1]["New"], note="base case")
    plain = evisyn.voi(table, targets="y").evppi
    ordered = evisyn.voi(table.sort_values("y"), targets="y").evppi
    assert ordered["parameters"].tolist() == [["a"], ["b"]]
    assert ordered["se"][0] == pytest.approx(plain["se"][0], rel=0.25)


def test_chains_that_disagree(tmp_path, tables):
    chain = np.arange(K) % 2
    [file] = write(tmp_path, draws=tables[0].assign(chain=chain, y=tables[0]["a"] + 5 * chain))
    result = run_cli("voi", file, "--target", "y")
    assert result.exit_code == 1
    assert "chains disagree about y" in result.stderr


def test_too_few_draws_say_how_many_would_do(tables):
    table = tables[0].assign(y=tables[1]["New"])[:100]
    [warning] = evisyn.voi(table, targets="y").warnings
    needed = int(warning.split("About ")[1].split()[0].replace(",", ""))
    # The variance of a normal has a relative error of sqrt(2 / draws).
    assert 500 < needed < 2000
    with pytest.raises(InputError, match="at least 50"):
        evisyn.voi(table[:20], targets="y")


@pytest.mark.parametrize(
    ("cell", "message"), [("", "missing"), ("#DIV/0!", "not a number"), ("1.2x", "not a number")]
)
def test_faults_name_file_row_and_column(tmp_path, tables, cell, message):
    parameters = tables[0].astype(object)
    parameters.loc[6, "b"] = cell
    files = write(tmp_path, inputs=parameters, costs=tables[1], effects=tables[2])
    with pytest.raises(InputError, match=rf"inputs\.csv, line 8: in column 'b'.*{message}"):
        evisyn.voi(*files, threshold=1000)


def test_numbers_with_units_are_not_taken_for_labels(tables):
    table = tables[0].assign(price=[f"GBP {cost:.2f}" for cost in tables[1]["New"]])
    with pytest.raises(InputError, match=r"column 'price'.*not a number"):
        evisyn.voi(table, targets="a")


def test_tables_that_do_not_match(tmp_path, tables):
    parameters, costs, effects = tables
    files = write(tmp_path, inputs=parameters, costs=costs[:-1], effects=effects)
    with pytest.raises(InputError, match=r"inputs\.csv has 600 rows.*costs\.csv has 599"):
        evisyn.voi(*files, threshold=1000)
    swapped = effects.set_axis(["New", "Other"], axis=1)
    with pytest.raises(InputError, match="same names"):
        evisyn.voi(parameters, costs=costs, effects=swapped, threshold=1000)


def test_chemotherapy_agrees_with_r():
    """R's voi 1.0.3 on the same draws."""
    files = [public_file(f"psa/chemo_{name}.csv.gz") for name in ("pars", "costs", "effects")]
    theirs = {
        "logor_side_effects": 331.9,
        "p_side_effects_t2": 262.1,
        "u_home_care": 100.6,
        "p_died": 55.0,
        "logor_side_effects,p_side_effects_t1": 333.9,
        "c_home_care,c_hospital,c_death": 2.0,
    }
    arms = ["p_side_effects_t1", "p_side_effects_t2"]
    trial = Study(name="trial", design="binary", parameters=arms, sizes=[50, 100, 500, 1000])
    result = evisyn.voi(*files, threshold=20_000, parameters=list(theirs), studies=trial)
    assert result.evpi["value"][0] == pytest.approx(368.605, abs=0.001)
    for row in result.evppi.itertuples():
        assert abs(row.value - theirs[",".join(row.parameters)]) < 2 * row.se
    assert (abs(result.evsi["value"] - [207, 242, 304, 319]) < 2 * result.evsi["se"]).all()


@pytest.mark.parametrize(
    ("name", "first", "step"), [("Sim", 1, 1), ("id", 0, 1), ("iter", 501, 10)]
)
def test_draw_numbers_are_no_option_and_must_agree(tmp_path, tables, expected, name, first, step):
    numbers = pd.Index(first + step * np.arange(K), name=name)
    parameters, costs, effects = (table.set_index(numbers) for table in tables)
    benefits = (1000 * effects - costs).sort_values("New")
    parameters.loc[benefits.index].to_csv(tmp_path / "inputs.csv")
    benefits.to_csv(tmp_path / "nb.csv")
    result = evisyn.voi(tmp_path / "inputs.csv", net_benefit=tmp_path / "nb.csv")
    assert result.options["option"].tolist() == ["Old", "New"]
    assert result.evpi["value"][0] == pytest.approx(expected.expected[0])
    parameters.to_csv(tmp_path / "inputs.csv")
    with pytest.raises(InputError, match="different orders: row 1 is draw"):
        evisyn.voi(tmp_path / "inputs.csv", net_benefit=tmp_path / "nb.csv")


def test_rows_sorted_by_incremental_net_benefit(tables):
    parameters, costs, effects = tables
    frame = parameters.join(1000 * effects - costs)
    clean = evisyn.voi(frame, net_benefit=["Old", "New"]).evpi
    ordered = frame.iloc[np.argsort(frame["New"] - frame["Old"])]
    found = evisyn.voi(ordered, net_benefit="Old,New").evpi
    assert found["value"][0] == pytest.approx(clean["value"][0])
    assert found["se"][0] == pytest.approx(clean["se"][0], rel=0.3)
