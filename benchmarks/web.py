"""The web app: from a click in Chromium to the painted answer, and 20 clients at once."""

import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from statistics import median

import httpx

from evisyn.designs.trial.checks import read_trial
from evisyn.designs.trial.directives import apply

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
# Seconds from a click until the frame after each selector newly matches.
TIMED_CLICK = """async ([button, ...selectors]) => {
  const before = selectors.map((selector) => document.querySelector(selector));
  const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const start = performance.now();
  const times = selectors.map((selector, i) => new Promise((done) => {
    const observer = new MutationObserver(async () => {
      if ([null, before[i]].includes(document.querySelector(selector))) return;
      observer.disconnect();
      await painted();
      done((performance.now() - start) / 1000);
    });
    observer.observe(document.body, { childList: true, subtree: true });
  }));
  document.querySelector(button).dispatchEvent(new MouseEvent("click", { bubbles: true }));
  return Promise.all(times);
}"""


@contextmanager
def _server():
    command = [sys.executable, "-m", "evisyn", "serve", "--no-browser", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://[\d.:]+", process.stderr.readline())[0]
            with httpx.Client(base_url=url, timeout=300, trust_env=False) as client:
                yield client
        finally:
            process.terminate()


def _row(case, times, **more):
    note = f"median of {len(times)}; slowest {max(times):.3f} s" if len(times) > 1 else ""
    return {"case": case, "evisyn": median(times), "clock": "wall", "note": note, **more}


def _with_every_concern():
    trial = read_trial("example:metoprolol")
    for cohort, directive, values in (
        ("experimental/continued", "lose", {"n": 30, "odds_ratio_if_lost": "between 0.5 and 3"}),
        ("control/continued", "lose", {"n": 25, "odds_ratio_if_lost": "between 0.5 and 3"}),
        ("trial", "misclassify", {"sensitivity": "about 95%, surely over 85%"}),
        ("trial", "selection", {"effect_ratio": "between 0.8 and 1.25"}),
        ("trial", "credibility", {"bias": "about 0.9, surely over 0.7"}),
        ("trial", "patient", {"baseline_risk": "about 15%, surely under 30%"}),
    ):
        trial = apply(trial, cohort, directive, **values)
    return trial


def _settle(page):
    page.wait_for_selector('#details[aria-busy="false"]')


def _edits(page, counts):
    """Each edit is new to the server, and is made while it still draws the last one's figure."""
    times = []
    for events in counts:
        page.click("#cohort-control")
        page.wait_for_selector('#cohort-control[aria-pressed="true"]')
        page.click("#directive-edit")
        page.fill("#field-events", str(events))
        stages = [f'[data-stage="{stage}"]' for stage in ("preview", "sampled")]
        times.append(page.evaluate(TIMED_CLICK, ["#panel .primary", *stages]))
    return zip(*times, strict=True)


def _network(size):
    """As HUGIN text. Each node has two earlier ones as parents."""
    lines = ['net { evisyn_targets = "n0=a"; }']
    lines += [f'node n{i} {{ states = ("a" "b"); }}' for i in range(size)]
    lines += [f"potential (n{i}) {{ data = (0.3 0.7); }}" for i in (0, 1)]
    rows = "data = ((0.9 0.1) (0.6 0.4) (0.5 0.5) (0.2 0.8));"
    lines += [f"potential (n{i} | n{i // 2} n{i // 2 - 1}) {{ {rows} }}" for i in range(2, size)]
    return "\n".join(lines).encode()


def _findings(page, size, nodes):
    buttons = (f"#state-{node}-{state}" for node in nodes for state in (1, 0))
    times = [page.evaluate(TIMED_CLICK, [id, "#headline .tile", "#section img"]) for id in buttons]
    answers, figures = zip(*times, strict=True)
    yield _row(f"Network page, {size}: finding to answer", answers)
    yield _row(f"Network page, {size}: finding to figure", figures)


def _in_browser(page, client, repeats):
    page.goto("/trial")
    _settle(page)
    previews, sampled = _edits(page, range(63, 63 + repeats))
    yield _row("Trial page: edit to preview", previews, target="0.2 s")
    yield _row("Trial page: edit to sampled result", sampled)
    job = client.post("/audit/start", json={"files": "example:hiv", "form": {"draws": "400000"}})
    previews, _ = _edits(page, range(83, 83 + repeats))
    client.post("/audit/cancel", json=job.json())
    yield _row("Trial page: edit to preview, during an audit", previews, target="0.2 s")

    content = _with_every_concern().changed(title="Large").to_toml().encode()
    page.set_input_files("#chooser", {"name": "t.toml", "mimeType": "", "buffer": content})
    page.wait_for_selector("h1:text-is('Large')")
    _settle(page)
    previews, sampled = _edits(page, range(63, 63 + repeats // 2))
    yield _row("Trial page, six concerns: edit to preview", previews, target="0.2 s")
    yield _row("Trial page, six concerns: edit to sampled result", sampled)

    page.goto("/network")
    _settle(page)
    yield from _findings(page, "8 nodes", (0, 1, 6, 7))
    page.set_input_files("#chooser", {"name": "big.net", "mimeType": "", "buffer": _network(120)})
    page.wait_for_selector("h1:text-is('big.net')")
    _settle(page)
    yield from _findings(page, "120 nodes", (40, 80, 119))

    page.goto("/tests")
    _settle(page)
    buttons = (f"#result-1-{level}" for level in (2, 3, 1, 2, 3))
    times = [page.evaluate(TIMED_CLICK, [id, "#headline .tile"])[0] for id in buttons]
    yield _row("Tests page: patient's result to answer", times)

    start = time.perf_counter()
    page.goto("/audit")
    page.wait_for_selector("#findings li")
    yield _row("Audit page: example to findings", [time.perf_counter() - start])
    _settle(page)
    yield _row("Audit page: example to whole report", [time.perf_counter() - start])


def _twenty_clients(client):
    trial = read_trial("example:vitamin-a").to_dict()

    def session(events):
        edit = {"cohort": "control", "directive": "edit", "values": {"events": str(events)}}
        edited = client.post("/trial/apply", json={"trial": trial, **edit}).json()
        assert "html" in client.post("/trial/sampled", json={"trial": edited["trial"]}).json()

    start = time.perf_counter()
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(session, range(60, 80)))
    return _row("20 clients edit at once: all sampled results", [time.perf_counter() - start])


def run(quick: bool) -> list[dict]:
    start = time.perf_counter()
    with _server() as client:
        client.post("/trial/open", json={"files": "example:metoprolol"}).raise_for_status()
        rows = [_row("evisyn serve: start to first preview", [time.perf_counter() - start])]
        if program := shutil.which("chromium"):
            from playwright.sync_api import sync_playwright

            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=program, args=QUIET)
                page = browser.new_page(base_url=str(client.base_url))
                page.set_default_timeout(300_000)
                rows += _in_browser(page, client, 4 if quick else 10)
        return [*rows, _twenty_clients(client)]


if __name__ == "__main__":
    for row in run(quick="--quick" in sys.argv):
        print(f"{row['case']:52} {row['evisyn']:7.3f} s  {row['note']}")
