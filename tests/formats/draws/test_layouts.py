"""Long tables, TreeAge's headings and R's objects; what is no parameter; and cohorts."""

import numpy as np
import pandas as pd
import pytest
import rdata
import xarray
from helpers import cli_json, public_file

import evisyn
from evisyn import InputError
from evisyn.web.audit import Form, _keywords, open_paths

K = 400
_RNG = np.random.default_rng(0)
INPUTS = pd.DataFrame({"d_p": _RNG.beta(6, 14, K), "price": _RNG.gamma(9, 30, K)})
# Each parameter is a linear function of the outputs, and must be ranked all the same.
COSTS = pd.DataFrame({"Usual": 5000.0, "New": 5000 + 20 * INPUTS["price"]})
EFFECTS = pd.DataFrame({"Usual": 8.0, "New": 8 + INPUTS["d_p"]})
BENEFITS = 20_000 * EFFECTS - COSTS
EVPI = BENEFITS.max(axis=1).mean() - BENEFITS.mean().max()


def check(*inputs, names=("Usual", "New"), **options):
    result = evisyn.voi(*inputs, **{"threshold": 20_000} | options)
    assert result.evpi["value"][0] == pytest.approx(EVPI)
    assert sorted(result.evppi["parameters"]) == [["d_p"], ["price"]]
    assert result.options["option"].tolist() == list(names)
    return result


def ranked(result):
    return {name for [name] in result.evppi["parameters"]}


def details(result):
    return [read["detail"] for read in result.to_dict()["inputs"]]


def long(draw="sim", option="strategy", cost="cost", effect="qaly", names=("Usual", "New")):
    parts = (
        INPUTS.assign(**{draw: range(1, K + 1), option: name, cost: COSTS[c], effect: EFFECTS[c]})
        for name, c in zip(names, COSTS, strict=True)
    )
    return pd.concat(parts, ignore_index=True)


def wide(cost="Cost ({})", effect="Effectiveness ({})"):
    parts = [INPUTS, COSTS.rename(columns=cost.format), EFFECTS.rename(columns=effect.format)]
    return pd.concat(parts, axis=1).assign(Iteration=range(1, K + 1))


def test_long_form_by_its_usual_headings():
    assert details(check(long())) == [
        "400 draws in long form (sim is the draw, and strategy the option); cost of 2 options: "
        "cost[Usual] and cost[New]; effect of 2 options: qaly[Usual] and qaly[New]; "
        "quantities: d_p and price"
    ]
    check(long("Iteration", "Treatment", "Costs", "QALYs").sort_values("d_p", kind="stable"))
    check(long(cost="spent", effect="years"), costs="spent", effects="years")
    check(long(names=(1, 2)), names=("option 1", "option 2"))
    check(long(names=("1.5 mg", "15 mg")), names=("1.5 mg", "15 mg"))


@pytest.mark.parametrize("names", [("Usual", "New"), (1, 2)])
def test_long_form_under_other_headings_is_a_question(names):
    table = long("psa_id", "regimen", names=names)
    for asked in (table, table.drop(columns="psa_id")):
        with pytest.raises(InputError, match="option=regimen"):
            evisyn.voi(asked, costs="cost", effects="qaly", threshold=20_000)
    columns = {"draw": "psa_id", "option": "regimen"}
    check(table, columns=columns, options=["Usual", "New"])
    with pytest.raises(InputError, match="which column numbers the draws"):
        evisyn.voi(long("psa_id"), threshold=20_000)


@pytest.mark.parametrize("names", [("Usual", "New"), (1, 2)])
@pytest.mark.parametrize(
    "asked", [{"costs": "Cost", "effects": "qaly", "threshold": 20_000}, {"net_benefit": "qaly"}]
)
def test_a_lone_outcome_beside_repeated_labels_is_a_question(names, asked):
    table = long(option="policy", names=names)
    for stacked in (table[["policy", "cost", "qaly"]], table[:-1], table.assign(chain=1)):
        with pytest.raises(InputError, match=r"option=policy.*option=none"):
            evisyn.voi(stacked, **asked)
    with pytest.raises(InputError, match=r"option=policy.*draw=sim"):
        evisyn.voi(table[:-1], targets="cost")


def test_increments_beside_a_discrete_parameter_or_a_label():
    table = INPUTS.assign(dc=COSTS["New"] - 5000, de=INPUTS["d_p"], rare=np.arange(K) % 9 // 8)
    asked = {"costs": "dc", "effects": "de", "threshold": 20_000}
    assert evisyn.voi(table, **asked).evpi["value"][0] == pytest.approx(EVPI)
    labelled = table.assign(batch=["a", "b"] * (K // 2))
    found = evisyn.voi(labelled, columns={"option": "none"}, **asked)
    assert found.evpi["value"][0] == pytest.approx(EVPI)


def test_a_role_that_needs_another():
    with pytest.raises(InputError, match="`columns=`, it needs draw, option\\. "):
        check(long(), columns={"draw": "sim", "option": "none"})


@pytest.mark.parametrize("idle", [{"sheet": "zz"}, {"columns": {"option": "nope"}}])
def test_options_for_tables_are_refused_for_other_draws(tmp_path, idle):
    arrays = {name: INPUTS[name].to_numpy() for name in INPUTS}
    tree = xarray.Dataset({name: ("draw", values) for name, values in arrays.items()})
    tree.to_netcdf(tmp_path / "d.nc", engine="h5netcdf")
    (tmp_path / "CODAindex.txt").write_text("price 1 2\n")
    (tmp_path / "CODAchain1.txt").write_text("1 0.5\n2 0.7\n")
    for draws in (arrays, tree, tmp_path / "d.nc", tmp_path / "CODAindex.txt"):
        with pytest.raises(InputError, match=f"leave out `{next(iter(idle))}="):
            evisyn.voi(draws, targets="price", **idle)


def test_a_parameter_called_effect_is_not_taken_for_the_effects():
    table = long(effect="years").rename(columns={"d_p": "effect"})
    with pytest.raises(InputError, match="Name them"):
        evisyn.voi(table, threshold=20_000)
    found = evisyn.voi(table, costs="cost", effects="years", threshold=20_000)
    assert sorted(found.evppi["parameters"]) == [["effect"], ["price"]]


@pytest.mark.parametrize("column", ["price", "cost"])
@pytest.mark.parametrize("cell", [None, "#DIV/0!"])
def test_a_faulty_cell_in_long_form_is_named(column, cell):
    table = long().astype(object)
    table.loc[K + 4, column] = cell
    with pytest.raises(InputError, match=f"row {K + 5}: in column '{column}'"):
        evisyn.voi(table, threshold=20_000)


def test_a_wide_table_with_a_column_called_treatment():
    drawn = wide().rename(columns={"price": "treatment"})
    assert evisyn.voi(drawn, threshold=20_000).evpi["value"][0] == pytest.approx(EVPI)
    labelled = wide().assign(treatment=np.where(INPUTS["d_p"] > 0.3, "New", "Usual"))
    with pytest.raises(InputError, match="option=none"):
        evisyn.voi(labelled, threshold=20_000)
    check(labelled, columns={"option": "none"})


def test_heemods_own_totals_come_before_the_models_values():
    table = long(".index", ".strategy_names", ".cost", ".effect").assign(**{".n_indiv": 1000})
    table[[".cost", ".effect"]] *= 1000
    table = table.assign(cost=table[".cost"] / 2, qaly=table[".effect"] / 3)
    assert "divided by the cohort's size, .n_indiv" in details(check(table))[0]
    with pytest.raises(InputError, match="gives its cohort's size"):
        check(table, cohort=1000)


@pytest.mark.parametrize(
    ("cost", "effect"),
    [
        ("Cost ({})", "Effectiveness ({})"),
        ("Cost..{}.", "Eff..{}."),
        ("cost_{}", "qaly_{}"),
        ("{}: Total cost", "{}: QALYs"),
    ],
)
def test_a_column_for_each_options_cost_and_effect(cost, effect):
    check(wide(cost, effect))


def test_capitals_in_headings_drop_no_option():
    third = {"cost (Third)": COSTS["Usual"], "effectiveness (third)": EFFECTS["New"]}
    result = evisyn.voi(wide().assign(**third), threshold=20_000)
    assert result.options["option"].tolist() == ["Usual", "New", "Third"]
    assert result.evpi["value"][0] == 0
    check(wide("cost_{}", "qaly_{}").rename(columns={"qaly_New": "QALY_New"}))


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (["cost C", "qaly C"], "more than one way.*qaly C"),
        (["cost_drug", "effect_drug"], "more than one way.*effect_drug"),
        (["cost_drug"], "cost_drug, but it has no effect"),
        (["qaly_loss"], "qaly_loss, but it has no cost"),
    ],
)
def test_columns_that_could_be_another_option_are_a_question(tmp_path, more, cause):
    table = wide("cost_{}", "qaly_{}").assign(**dict.fromkeys(more, INPUTS["price"] ** 2))
    table.to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "t.toml").write_text('draws = "t.csv"\n[decision]\nthreshold = 1')
    for given in (table, tmp_path / "t.toml"):
        with pytest.raises(InputError, match=cause):
            evisyn.voi(given, threshold=20_000)
    named = {"costs": "cost_Usual,cost_New", "effects": "qaly_Usual,qaly_New"}
    result = evisyn.voi(table, threshold=20_000, **named)
    assert result.evpi["value"][0] == pytest.approx(EVPI)
    assert ranked(result) == {"d_p", "price", *more}


@pytest.mark.parametrize("name", ["cost_drug", "cost_New"])
def test_a_parameter_headed_unlike_the_options_costs(name):
    result = evisyn.voi(wide().rename(columns={"price": name}), threshold=20_000)
    assert result.evpi["value"][0] == pytest.approx(EVPI)
    assert ranked(result) == {"d_p", name}


def test_two_kinds_of_effect_are_a_question():
    table = wide().join(EFFECTS.pow(2).add_prefix("QALYs "))
    with pytest.raises(InputError, match="Name them"):
        evisyn.voi(table, threshold=20_000)
    effects = ["Effectiveness (Usual)", "Effectiveness (New)"]
    check(table, costs=["Cost (Usual)", "Cost (New)"], effects=effects)


def test_outputs_and_log_densities_are_not_ranked():
    lead, square = BENEFITS["New"] - BENEFITS["Usual"], INPUTS["d_p"] ** 2
    cost, effect = COSTS["New"] - 5000, INPUTS["d_p"]
    named = {"NMB (New)": BENEFITS["New"], "INB_30k": 30_000 * effect - cost, "ICER": cost / effect}
    named |= {"Incr. Cost": cost.round(), "delta_e": effect.round(3), "qaly_diff": -effect}
    named |= dict.fromkeys(["lp__", "log_lik[1]", "log_lik.2", "lprior", "deviance"], square)
    table = wide().assign(**named, regret=-lead.round(2))
    result = check(table)
    assert "named like results: NMB (New), INB_30k" in details(result)[0]
    assert "not ranked: INB_30k, ICER, Incr. Cost, delta_e and qaly_diff." in str(result.warnings)
    assert "regret repeats a net benefit, so it is no parameter." in result.warnings
    assert len(evisyn.voi(table, threshold=20_000, parameters="ICER").evppi) == 1
    arrays = {"y": lead, "d_p": INPUTS["d_p"], "log_lik": np.c_[square, lead], "lprior": square}
    assert evisyn.voi(arrays, targets="y").evppi["parameters"].tolist() == [["d_p"]]


def test_a_ranked_column_that_equals_a_gap_is_pointed_out():
    result = evisyn.voi(wide().assign(dC=5000 - COSTS["New"]), threshold=20_000)
    assert ranked(result) == {"d_p", "price", "dC"}
    assert "gap in the options' costs or effects: d_p and dC." in str(result.warnings)


def test_a_results_name_is_checked_against_its_numbers_where_it_can_be():
    table = wide().assign(delta_effect=np.exp(INPUTS["d_p"]))
    result = evisyn.voi(table, threshold=20_000)
    assert ranked(result) == {"d_p", "price", "delta_effect"}
    assert "delta_effect is named like a result, but does not follow" in str(result.warnings)
    table = INPUTS.assign(inb=BENEFITS["New"] - BENEFITS["Usual"], inc_qaly=INPUTS["d_p"])
    result = evisyn.voi(table, net_benefit="inb")
    assert ranked(result) == {"d_p", "price"}
    assert "by their names alone, and not ranked: inc_qaly." in str(result.warnings)


def test_numbered_options(tmp_path):
    tables = {"parameters": INPUTS, "costs": COSTS.set_axis([1, 2], axis=1)}
    tables["effects"] = EFFECTS.set_axis([1, 2], axis=1)
    for name, table in tables.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    check(*sorted(tmp_path.iterdir()), names=("option 1", "option 2"))


def test_r_objects(tmp_path):
    names, other = np.array(["Usual", "New"]), np.ones((K, 2))
    dampack = {"strategies": names, "cost": COSTS, "effectiveness": EFFECTS, "parameters": INPUTS}
    bcea = {"c": COSTS.to_numpy(), "e": EFFECTS.to_numpy(), "cost.GP": other, "delta_e": other}
    bcea |= {"interventions": names, "inputs": INPUTS}
    for value in (wide(), long(), dampack, bcea):
        rdata.write_rds(tmp_path / "psa.rds", value)
        result = check(tmp_path / "psa.rds")
    assert details(result)[0].endswith("from inputs; not read: cost.GP and delta_e")
    rdata.write_rda(tmp_path / "all.RData", {"base": dampack, "other": dampack, "n": np.ones(1)})
    with pytest.raises(InputError, match=r"It holds base\$cost.*sheet"):
        check(tmp_path / "all.RData")
    check(tmp_path / "all.RData", sheet="base")


def test_cohort_totals_are_a_question(tmp_path):
    files = [tmp_path / f"{name}.csv" for name in ("param", "cost", "effect")]
    for file, table in zip(files, (INPUTS, 1000 * COSTS, 1000 * EFFECTS), strict=True):
        table.to_csv(file, index=False)
    with pytest.raises(InputError, match="totals for a cohort"):
        check(*files)
    assert any("divided by 1,000" in note for note in check(*files, cohort=1000).warnings)
    found = cli_json("voi", *files, "--threshold", 20_000, "--cohort", 1)
    assert found["evpi"][0]["value"] == pytest.approx(1000 * EVPI)
    (tmp_path / "psa.toml").write_text(
        'draws = ["param.csv", "cost.csv", "effect.csv"]\n[decision]\nthreshold = 1\ncohort = 1000'
    )
    check(tmp_path / "psa.toml")


def test_a_workbook_of_totals_on_the_audit_page(tmp_path):
    sheets = {"Notes": INPUTS[:3], "Parameters": INPUTS, "Costs": 50 * COSTS, "QALYs": 50 * EFFECTS}
    with pd.ExcelWriter(tmp_path / "psa.xlsx") as book:
        for name, table in sheets.items():
            table.to_excel(book, sheet_name=name, index=False)
    opened = open_paths((tmp_path / "psa.xlsx",))
    assert opened.verb == "voi"
    assert opened.inputs[0].detail.endswith("from Parameters; not read: Notes")
    check(*opened.paths, **_keywords(opened, Form(threshold="20000", cohort="50")))


def test_the_vaccine_study_agrees_with_bcea():
    result = evisyn.voi(public_file("psa/cea_vaccine.csv"), threshold=25_000)
    assert result.evpi["value"][0] == pytest.approx(2.4145, abs=5e-5)
