"""The Tests, Network and Audit pages in a browser."""

import re

import numpy as np
import openpyxl
import pytest
from helpers import cli_json, numbers_of
from playwright.sync_api import expect

from evisyn.examples import locate
from evisyn.report.words import number

FORMULA = "=1+1<b>"
ROWS = [
    ("disease", "scan", FORMULA, "count"),
    *(("yes", *row) for row in (("+", "+", 41), ("+", "-", 6), ("-", "+", 5), ("-", "-", 9))),
    *(("no", *row) for row in (("+", "+", 12), ("+", "-", 7), ("-", "+", 8), ("-", "-", 76))),
]
MODEL = "model { p ~ dbeta(1, 1)\n odds <- p / (1 - p)\n for (i in 1:3) { y[i] ~ dbin(p, 20) } }"


def written(folder, name, text):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def test_tests_page(page, user, tmp_path):
    page.goto("/tests")
    expect(page.locator("#findings")).to_contain_text("0.6224")
    pasted = "\n".join("\t".join(map(str, row)) for row in ROWS)
    user.type(table=pasted, prevalence="ten")
    expect(user.problem("prevalence")).to_contain_text("ten")
    page.reload()
    expect(user.problem("prevalence")).to_contain_text("ten")
    expect(page.locator('[name="table"]')).to_have_value(pasted)
    user.type(prevalence="0.1")
    page.get_by_role("group", name=FORMULA).get_by_role("button", name="Negative").click()

    expected = cli_json("diagnose", written(tmp_path, "t.tsv", pasted), "--prevalence", 0.1)
    rows = [row for row in expected["post_test"] if row["results"] == "+-"]
    assert {row["model"] for row in rows} >= {"dependent", "independent"}
    for row in rows:
        expect(user.tile(row["model"])).to_have_text(number(row["mean"]))
    assert numbers_of(user.tables()) == numbers_of(expected)
    with user.download("xlsx").open("rb") as file:
        cells = [row[0] for row in openpyxl.load_workbook(file)["accuracy"].iter_rows()]
    assert {cell.data_type for cell in cells if cell.value == FORMULA} == {"s"}

    user.type(table=pasted.replace("41", "forty"))
    expect(user.problem("table")).to_contain_text("line 2")
    expect(page.locator("#findings")).to_have_attribute("aria-busy", "true")
    book = openpyxl.Workbook()
    for row in ROWS:
        book.active.append([str(value).replace(FORMULA, "smear") for value in row])
    book.save(tmp_path / "study.xlsx")
    user.open(tmp_path / "study.xlsx")
    expect(page.get_by_role("group", name="smear")).to_be_visible()
    user.click("Bring back my table")
    expect(page.locator('[name="table"]')).to_have_value(pasted.replace("41", "forty"))


def test_tests_page_asks_what_only_the_user_can_say(page, user):
    page.goto("/tests")
    expect(page.locator("#findings")).to_contain_text("0.6224")
    user.type(table="study,Cancer,scan,Kinder\na,yes,+,30\nb,yes,-,7\na,no,+,5\nb,no,-,41")
    expect(user.problem("table")).to_contain_text("say “There is no gold standard”")
    page.get_by_role("checkbox", name="There is no gold standard").check()
    expect(user.problem("table")).to_contain_text("'41' is not a known result")
    page.get_by_role("checkbox", name="There is no gold standard").uncheck()
    page.get_by_text("More choices").click()
    user.type(disease="Cancer", columns="count = Kinder")
    expect(user.problem("table")).to_contain_text("say “Add up the studies”")
    page.get_by_label("Add up the studies").check()
    expect(page.locator("#findings")).to_contain_text("scan on 83 patients")


@pytest.mark.slow
def test_tests_page_without_a_gold_standard(page, user):
    page.goto("/tests")
    expect(page.locator("#findings")).to_contain_text("0.6224")
    user.example("strongyloides")
    expect(page.get_by_role("group", name="serology")).to_be_visible()
    assert user.tables() == cli_json("diagnose", "example:strongyloides")


def test_network_page(page, user, server, tmp_path):
    page.goto("/network")
    expect(user.tile("hypothesis")).to_have_text("29.6%")
    text = re.sub(r"evisyn_.*", "", locate("example:chest-clinic").read_text(encoding="utf-8"))
    network = written(tmp_path, "clinic.net", text.replace("Smoker?", "</text><b>Smoker"))
    user.open(network)
    expect(page.locator("#graph")).to_contain_text("</text><b>Smoker")
    user.click("Finding: xray = yes")
    page.get_by_role("button", name="Finding: dysp = yes").press("Enter")
    user.click("Hypothesis: lung = yes")
    page.get_by_label("Against").select_option("tub=yes")

    asked = ["--target", "lung=yes", "--finding", "xray=yes", "--finding", "dysp=yes"]
    expected = cli_json("explain", network, *asked, "--versus", "tub=yes")
    chance = f"{expected['posterior'][0]['probability']:.1%}"
    expect(user.tile("hypothesis")).to_have_text(chance)
    expect(page.get_by_role("button", name="Finding: lung = yes")).to_contain_text(chance)
    tables = user.tables()
    assert {name: tables[name] for name in expected} == expected
    for tab, table, column in (
        ("Each finding", "findings", "probability_without"),
        ("Impact and discrimination", "subsets", "bayes_factor"),
        ("What if", "what_if", "probability"),
        ("Min-max", "min_max", "max"),
    ):
        user.tab(tab)
        last = [row for row in expected[table] if row["state"] == "yes"][-1]
        expect(page.locator("#section thead")).to_contain_text(column.replace("_", " "))
        expect(page.locator("#section tbody")).to_contain_text(number(last[column]))

    expect(page.locator("#details")).to_have_attribute("aria-busy", "false")
    server.stop()
    server.start()
    page.reload()
    expect(user.tile("hypothesis")).to_have_text(chance)
    user.click("Finding: tub = yes")
    user.click("Finding: either = no")
    expect(page.locator("#case .problem")).to_contain_text("either")
    expect(user.tile("hypothesis")).to_have_count(0)
    user.click("Remove either = no")
    page.get_by_text("Type a finding").click()
    user.type(node="smoke", value="often")
    user.click("Add")
    expect(user.problem("value")).to_contain_text("smoke has no state often")
    user.type(value="(0.8 0.2)")
    user.click("Add")
    expect(page.locator("#findings")).to_contain_text("4 findings")


@pytest.mark.slow
def test_a_slow_network_is_cancelled_and_its_case_changed_without_waiting(page, user):
    page.goto("/network")
    expect(page.locator("#details")).to_have_attribute("aria-busy", "false")
    page.route("**/network/answer", lambda route: None, times=1)
    user.click("Finding: asia = yes")
    with page.expect_event("requestfailed"):
        user.click("Cancel")
    expect(page.locator("#case")).to_contain_text("Cancelled")
    expect(page.locator("#working")).to_be_hidden()
    expect(user.tile("hypothesis")).to_have_count(0)
    user.click("Remove xray = yes")
    user.click("Remove dysp = no")
    expect(page.locator("#case .chips button")).to_have_count(1)
    expect(page.locator("#graph")).not_to_contain_text("%")
    user.click("Calculate")
    expect(user.tile("hypothesis")).to_have_text("60.0%")


def finish(page):
    expect(page.get_by_role("tab").first).to_be_visible()


def test_audit_of_a_model_after_cancelling_the_example(page, user, tmp_path):
    page.goto("/audit")
    expect(page.locator("h1")).to_contain_text("HIV")
    expect(page.get_by_role("progressbar")).to_be_visible()
    user.click("Cancel")
    expect(page.locator("#stage")).to_have_text("Cancelled.")

    files = written(tmp_path, "m.bug", MODEL), written(tmp_path, "d.R", "y <- c(3, 5, 14)")
    user.open(files[1])
    expect(user.problem("form")).to_contain_text("d.R: this is a model's data")
    user.open(written(tmp_path, "two.bug", "model { z ~ dnorm(trunc(-1.5), 1) }"))
    expect(user.problem("form")).to_contain_text("“Read the model as”")
    page.get_by_label("Read the model as").select_option("jags")
    expect(page.get_by_role("checkbox", name="z")).to_be_visible()
    user.open(*files)
    page.get_by_role("checkbox", name="odds").check()
    user.type(seed=7, draws="few")
    user.click("Run")
    expect(user.problem("draws")).to_have_text("“Draws” is few, but must be a whole number.")
    user.type(draws="2,000")
    user.click("Run")
    expect(page.get_by_role("progressbar")).to_be_visible()
    page.reload()
    expect(page.get_by_role("checkbox", name="odds")).to_be_checked()
    finish(page)
    expected = cli_json("audit", *files, "--target", "odds", "--seed", 7, "--draws", 2000)
    assert user.tables() == expected
    expect(page.locator("#findings")).to_contain_text("y[3]")
    report = user.download("html").read_text(encoding="utf-8")
    assert page.locator("#section img").first.get_attribute("src") in report


def test_a_job_that_starts_late_is_not_shown_under_other_files(page, user, tmp_path):
    held = []
    page.route("**/audit/start", lambda route: held.append(route))
    with page.expect_request("**/audit/start"):
        page.goto("/audit")
    user.open(written(tmp_path, "m.bug", MODEL), written(tmp_path, "d.R", "y <- c(3, 5, 14)"))
    expect(page.locator("#stage")).to_contain_text("press Run")
    with page.expect_response(re.compile("/audit/(cancel|status)")) as following:
        held[0].continue_()
    assert following.value.url.endswith("/cancel")
    expect(page.locator("#stage")).to_contain_text("press Run")


def test_audit_of_a_meta_analysis_and_of_draws(page, user, tmp_path):
    table = "study,treatment,events,n\na,X,9,80\na,Y,20,80\nb,X,12,90\nb,Y,18,85\n"
    trials = written(tmp_path, "trials.csv", table)
    rng = np.random.default_rng(1)
    x = rng.normal(size=(1000, 2))
    lines = (f"{a:.4f},{b:.4f},{0.1 * b:.4f},{a + 0.3 * b:.4f}" for a, b in x)
    draws = written(tmp_path, "psa.csv", "\n".join(["a,b,usual,new", *lines]))
    page.goto("/audit")
    expect(page.get_by_role("progressbar")).to_be_visible()

    user.open(trials)
    page.get_by_label("Treatment effects").select_option("fixed")
    page.get_by_label("Compare with").select_option("Y")
    user.click("Run")
    finish(page)
    assert user.tables() == cli_json("nma", trials, "--effects", "fixed", "--reference", "Y")
    expect(page.locator("#outdated")).to_be_hidden()
    page.get_by_label("Compare with").select_option("X")
    expect(page.locator("#outdated")).to_be_visible()
    page.reload()
    finish(page)
    expect(page.locator("#outdated")).to_be_visible()
    expect(page.locator("#findings")).to_have_css("opacity", "0.4")
    page.get_by_label("Compare with").select_option("Y")
    expect(page.locator("#outdated")).to_be_hidden()

    user.open(draws)
    page.get_by_label("These columns are").select_option("net_benefit")
    user.type(more="usual, newer")
    user.click("Run")
    expect(user.problem("form")).to_contain_text("psa.csv: there is no column 'newer'")
    user.type(more="usual, new")
    user.click("Run")
    finish(page)
    expected = cli_json("voi", draws, "--net-benefit", "usual", "--net-benefit", "new")
    assert user.tables() == expected
