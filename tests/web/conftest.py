"""A real server on the loopback address, and real Chromium to use it."""

import json
import os
import re
import shutil
import subprocess
import sys
import time

import httpx
import pytest

WAIT_SECONDS = int(os.environ.get("EVISYN_BROWSER_WAIT", 180))
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


class Server:
    def __init__(self, folder):
        self.log, self.port = folder / "server.log", 0

    def start(self):
        command = [sys.executable, "-m", "evisyn", "serve", "--no-browser", "--port", self.port]
        with self.log.open("w") as log:
            self.process = subprocess.Popen([str(word) for word in command], stderr=log)
        deadline = time.monotonic() + WAIT_SECONDS
        while not (found := re.search(r"is at (http://127\.0\.0\.1:(\d+))", self.log.read_text())):
            assert self.process.poll() is None, self.log.read_text()
            assert time.monotonic() < deadline
            time.sleep(0.1)
        self.url, self.port = found.groups()

    def stop(self):
        self.process.terminate()
        self.process.wait(WAIT_SECONDS)
        assert "Traceback" not in self.log.read_text(), self.log.read_text()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("server"))
    server.start()
    yield server
    server.stop()


@pytest.fixture
def client(server):
    with httpx.Client(base_url=server.url, timeout=WAIT_SECONDS, trust_env=False) as client:
        yield client


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    if program is None:
        pytest.skip("there is no chromium on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=1000 * WAIT_SECONDS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        yield browser
        browser.close()


class User:
    """What a person does on any page."""

    def __init__(self, page):
        self.page = page

    def click(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def type(self, **values):
        for name, value in values.items():
            self.page.locator(f'[name="{name}"]').fill(str(value))

    def open(self, *paths):
        with self.page.expect_file_chooser() as chooser:
            self.page.locator('[data-action="choose"]').click()
        chooser.value.set_files(paths)

    def example(self, name):
        self.page.locator("summary", has_text="Examples").click()
        self.page.locator(f'[data-action="example"][data-name="{name}"]').click()

    def download(self, format):
        self.page.locator("summary", has_text="Download").click()
        with self.page.expect_download() as download:
            self.page.locator(f'[data-format="{format}"]').click()
        return download.value.path()

    def tables(self):
        return json.loads(self.download("json").read_text(encoding="utf-8"))

    def tab(self, name):
        self.page.get_by_role("tab", name=name).click()

    def tile(self, name):
        return self.page.locator(f'[data-tile="{name}"] strong')

    def problem(self, field):
        return self.page.locator(f'[data-problem="{field}"]')


@pytest.fixture
def page(browser, server):
    """Fails its test if the console shows an error, or anything is asked of another server."""
    context = browser.new_context(base_url=server.url, viewport={"width": 1280, "height": 800})
    context.set_default_timeout(1000 * WAIT_SECONDS)
    errors, urls = [], []
    context.on("console", lambda message: message.type == "error" and errors.append(message.text))
    context.on("weberror", lambda error: errors.append(str(error.error)))
    context.on("request", lambda request: urls.append(request.url))
    yield context.new_page()
    context.close()
    assert errors == []
    assert all(url.removeprefix("blob:").startswith((server.url + "/", "data:")) for url in urls)


@pytest.fixture
def user(page):
    return User(page)
