"""The Trial page in a browser."""

import json
import re

import pytest
from helpers import cli_json, numbers_of, public_file
from playwright.sync_api import expect

import evisyn
from evisyn.designs.trial.checks import parse_trial, read_trial
from evisyn.designs.trial.directives import options
from evisyn.designs.trial.outcomes import outcomes_of
from evisyn.formats.registry import parse_record
from evisyn.report.words import number

MARKUP = "<img src=x onerror=alert(1)></svg>"


def cohort(page, id):
    return page.locator(f'.cohort[data-cohort="{id}"]')


def direct(user, id, directive, **values):
    cohort(user.page, id).click()
    expect(cohort(user.page, id)).to_have_attribute("aria-pressed", "true")
    user.page.locator(f"#directive-{directive}").click()
    user.type(**values)


def apply(user):
    user.click("Apply")
    expect(user.page.locator("#panel form")).to_have_count(0)


def saved(user):
    with user.page.expect_download() as download:
        user.click("Save")
    return parse_trial(download.value.path().read_text(encoding="utf-8"))


def test_the_vitamin_a_trial_built_by_clicks_equals_the_command_lines(page, user):
    page.goto("/")
    expect(user.tile("life")).to_be_visible()
    user.click("New")
    arms = {"experimental": ("vitamin A", "12,094", 46), "control": ("no supplement", 11588, 99999)}
    for arm, (name, n, events) in arms.items():
        user.type(**{f"{arm}.name": name, f"{arm}.n": n, f"{arm}.events": events})
    user.type(outcome="death")
    user.click("Create")
    expect(user.problem("outcome_is_good")).to_contain_text("bad or good")
    page.get_by_role("radio", name="Bad").check()
    user.click("Create")
    expect(user.problem("control.events")).to_contain_text("cannot be 99,999 events")
    user.type(**{"control.events": 74})
    user.click("Create")
    expect(cohort(page, "trial")).to_contain_text("23,682")
    direct(user, "experimental", "withdraw", n=2419, events=34)
    apply(user)
    expect(cohort(page, "experimental/continued")).to_contain_text("9,675 · death in 12")
    direct(user, "trial", "patient", important_difference="0.1%")
    apply(user)

    expected = cli_json("trial", "example:vitamin-a")
    expect(page.locator('[data-stage="sampled"]')).to_be_visible()
    difference, ratio = expected["effects"][:2]
    expect(user.tile("difference")).to_have_text(number(100 * difference["median"]))
    expect(user.tile("ratio")).to_have_text(number(ratio["median"]))
    expect(user.tile("benefit")).to_have_text(f"{expected['probabilities'][0]['benefit']:.1%}")
    assert numbers_of(user.tables()) == numbers_of(expected)
    assert saved(user) == read_trial("example:vitamin-a").changed(title=None, source=None, notes=())
    assert "Complier effect" in user.download("html").read_text(encoding="utf-8")

    user.tab("Influence diagram")
    expect(page.locator(".influence .level")).to_have_text(
        ["Population", "Study", "Effective", "Patient"]
    )
    expect(page.locator(".influence .evidence")).to_have_count(2)
    user.click("Complier effect")
    expect(page.locator(".influence")).to_contain_text("34 of 2,419")


def test_the_menu_offers_what_the_state_permits_and_says_why_not(page, user):
    page.goto("/trial")
    trial = read_trial("example:metoprolol")
    for id in ("experimental", "control/withdrew", "trial"):
        cohort(page, id).click()
        expect(cohort(page, id)).to_have_attribute("aria-pressed", "true")
        for option in options(trial, id):
            button = page.locator(f"#directive-{option.directive}")
            assert button.is_enabled() == (option.refusal is None)
            expect(button).to_have_accessible_description(option.refusal or "")


def test_edits_survive_bad_input_undo_a_reload_and_a_restart(page, user, server):
    page.goto("/trial")
    original = read_trial("example:metoprolol")
    direct(user, "control/continued", "lose", n="many", odds_ratio_if_lost="between 0.5 and 2")
    expect(page.locator("#prior-odds_ratio_if_lost .density")).to_be_visible()
    expect(page.locator("#prior-odds_ratio_if_lost")).to_contain_text(
        "about 1 (95% between 0.5 and 2)"
    )
    user.click("Apply")
    expect(user.problem("n")).to_contain_text("many is not a number of patients")
    page.reload()
    expect(page.locator('[name="n"]')).to_have_value("many")
    expect(page.locator("#prior-odds_ratio_if_lost .density")).to_be_visible()
    user.type(n=20)
    apply(user)
    lost = cohort(page, "control/continued/lost")
    expect(lost).to_contain_text("n = 20")
    expect(page.locator("#details")).to_have_attribute("aria-busy", "false")

    server.stop()
    server.start()
    page.reload()
    expect(lost).to_be_visible()
    user.click("Undo")
    expect(lost).to_have_count(0)
    assert saved(user) == original
    page.keyboard.press("Control+Shift+Z")
    expect(lost).to_be_visible()
    assert saved(user).control.odds_ratio_if_lost == "between 0.5 and 2"
    direct(user, "control/continued/lost", "edit")
    user.click("Remove")
    expect(lost).to_have_count(0)
    assert saved(user) == original


def test_calling_the_outcome_good_turns_benefit_into_harm(page, user):
    page.goto("/trial")
    direct(user, "trial", "edit", outcome="cure")
    expect(page.get_by_role("radio", name="Bad")).to_be_checked()
    page.get_by_role("radio", name="Good").check()
    apply(user)
    expect(page.locator("#headline")).to_contain_text("Benefit is a higher chance of cure")
    expect(user.tile("benefit")).to_have_text(re.compile(r"^[01]\.\d%$"))


def test_the_keyboard_alone_makes_an_edit(page):
    page.goto("/trial")
    cohort(page, "trial").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#panel button:focus")).to_be_visible()
    while page.evaluate("document.activeElement.id") != "directive-edit":
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator('[name="name"]')).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.type("700\n")
    expect(cohort(page, "experimental")).to_contain_text("n = 700")
    expect(cohort(page, "experimental")).to_be_focused()


def test_an_opened_files_text_stays_text_and_two_tabs_keep_their_own(page, user, tmp_path):
    trial = read_trial("example:vitamin-a")
    named = trial.changed(title=MARKUP, control=trial.control.model_copy(update={"name": MARKUP}))
    (tmp_path / "trial.toml").write_text(named.to_toml(), encoding="utf-8")
    (tmp_path / "broken.toml").write_text('outcome = "death"')
    page.goto("/trial")
    expect(page.locator("h1")).to_contain_text("Metoprolol")
    other = page.context.new_page()
    other.goto("/trial")
    expect(other.locator("h1")).to_contain_text("Metoprolol")

    user.open(tmp_path / "broken.toml")
    expect(page.locator("#notice")).to_have_text(
        "broken.toml: experimental is missing. control is missing."
    )
    user.open(tmp_path / "trial.toml")
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(cohort(page, "control")).to_contain_text(MARKUP)
    user.tab("Influence diagram")
    expect(page.locator(".influence")).to_contain_text(MARKUP)
    expect(page.locator('img[src="x"]')).to_have_count(0)
    other.reload()
    expect(other.locator("h1")).to_contain_text("Metoprolol")


@pytest.mark.slow
def test_a_failed_sampling_says_so_and_can_be_tried_again(page, user):
    page.route("**/trial/sampled", lambda route: route.fulfill(json={"error": "No."}), times=1)
    page.goto("/trial")
    expect(page.get_by_text("sampling failed")).to_be_visible()
    expect(page.get_by_text("sampling…")).to_be_hidden()
    user.click("Try again")
    expect(page.locator('[data-stage="sampled"]')).to_be_visible()


def test_importing_a_registry_record(page, user):
    path = public_file("registry/NCT00716976.json")
    outcome = outcomes_of(parse_record(path.read_text(encoding="utf-8"))).usable[0]
    page.goto("/trial")
    expect(page.locator("h1")).to_contain_text("Metoprolol")
    user.open(path)
    page.get_by_role("radio", name=outcome.title).first.check()
    user.click("Continue")
    page.get_by_role("radio", name="bad").check()
    page.locator('[name="experimental"]').first.check()
    page.locator('[name="control"]').last.check()
    page.reload()
    expect(page.get_by_role("radio", name="bad")).to_be_checked()
    user.click("Continue")
    expect(page.locator("h1")).not_to_contain_text("Metoprolol")
    answers = {"event": "bad", "experimental": 1, "control": 2}
    assert saved(user) == evisyn.import_trial(path, outcome.number, **answers)


def test_a_stored_trial_without_a_cost_opens_whole_and_asks_for_it(page, user):
    trial = read_trial("example:metoprolol").changed(outcome="death or stroke")
    stored = {"trial": trial.to_dict(), "cohort": "trial", "past": [], "future": []}
    page.add_init_script(f"localStorage.setItem('evisyn/trial', {json.dumps(json.dumps(stored))})")
    page.goto("/trial")
    expect(page.locator("#headline")).to_contain_text("How many years of life")
    assert saved(user) == trial
    user.click("Work it out…")
    expect(page.locator('[name="years_if_alive"]')).to_have_value("10")
    user.click("Apply")
    expect(user.problem("years_lost")).to_contain_text("How many years of life")
    user.type(years_lost=5)
    apply(user)
    expect(user.tile("life")).to_have_text("0.16")


def test_with_no_events_the_headline_gives_no_probability(client):
    arms = {
        key: {"name": key, "n": n, "events": 0}
        for key, n in (("experimental", 10), ("control", 900))
    }
    reply = client.post("/trial/preview", json={"trial": {"outcome": "death", **arms}})
    headline = reply.json()["html"]["headline"]
    assert headline.count("Not known") == 2 and "Of harm" not in headline
