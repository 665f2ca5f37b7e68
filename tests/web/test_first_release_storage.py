"""Work that 0.1.0 kept in a browser is still there."""

import json
from pathlib import Path

import pytest

expect = pytest.importorskip("playwright.sync_api").expect
FIRST = Path(__file__).parents[1] / "releases" / "first"
STORED = json.loads((FIRST / "browser.json").read_text("utf-8"))
RESTORE = """async ([stored, draws]) => {
  for (const [key, state] of Object.entries(stored)) localStorage.setItem(key, JSON.stringify(state));
  const opening = indexedDB.open("evisyn/audit", 1);
  opening.onupgradeneeded = () => opening.result.createObjectStore("uploads").createIndex("time", "time");
  await new Promise((done) => (opening.onsuccess = done));
  const saving = opening.result.transaction("uploads", "readwrite");
  const files = [{ name: "draws.csv", content: new TextEncoder().encode(draws).buffer }];
  saving.objectStore("uploads").put({ files, time: 1 }, stored["evisyn/audit"].files);
  await new Promise((done) => (saving.oncomplete = done));
  opening.result.close();
}"""


def test_each_page_shows_its_stored_work(user):
    page = user.page
    blank = "<link rel=icon href=data:,>"
    page.route("/blank", lambda route: route.fulfill(body=blank, content_type="text/html"))
    page.goto("/blank")
    page.evaluate(RESTORE, [STORED, (FIRST / "files" / "draws.csv").read_bytes().decode()])

    page.goto("/trial")
    expect(page.locator("#title")).to_contain_text("An invented trial")
    kept = page.evaluate("JSON.parse(localStorage['evisyn/trial'])")
    assert (kept["trial"], kept["past"]) == tuple(
        map(STORED["evisyn/trial"].get, ("trial", "past"))
    )

    page.goto("/tests")
    expect(page.locator('[name="table"]')).to_have_value(STORED["evisyn/tests"]["form"]["table"])
    expect(page.locator('[name="prevalence"]')).to_have_value("0.1")
    expect(page.locator("#headline")).to_contain_text("Probability of disease")

    page.goto("/network")
    smoker = page.get_by_role("button", name="Finding: smoke = no", exact=True)
    expect(smoker).to_have_attribute("aria-pressed", "true")

    page.goto("/audit")
    expect(page.locator("#choices")).to_contain_text("Read draws.csv")
    expect(page.locator('[name="more"]')).to_have_value("y")
    expect(page.locator('[name="seed"]')).to_have_value("7")
