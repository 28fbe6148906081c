import pytest
from playwright.sync_api import expect, sync_playwright

from tests.triage.logs import irval

PATIENCE = 60_000  # In milliseconds. A machine under load is slow, and a passing test never waits this out.


@pytest.fixture(scope="module")
def tab(program):
    """One browser and one tab for all tests, since starting either costs more than a test does."""
    path = program("chromium")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])
        yield browser.new_page(viewport={"width": 1366, "height": 768}, color_scheme="light")
        browser.close()


@pytest.fixture
def show(tab, tmp_path):
    """Opens the page of a log's text. The test fails if the page reports an error, or asks for any other file."""
    troubles = []
    listeners = {
        "console": lambda message: troubles.append(message.text),
        "pageerror": lambda error: troubles.append(error.stack),
        "request": lambda request: request.is_navigation_request() or troubles.append(request.url),
    }

    def open_page(text, *flags, name="a.log", at=""):
        log, page = tmp_path / name, tmp_path / "page.html"
        log.write_text(text, "utf-8")
        irval("view", log, "-o", page, *flags)
        tab.goto(page.as_uri() + at)
        expect(tab.locator("#status")).not_to_be_empty()
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield open_page
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert troubles == []
