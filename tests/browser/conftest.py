import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.browser.screen import Screen

PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")  # the quickest first
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="package")
def browser():
    if not (chromium := next(filter(None, map(shutil.which, PROGRAMS)), None)):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=FLAGS) as browser:
        yield browser


@pytest.fixture
def visit(browser, lab):
    """Open a signed-in page on a real server. A script error fails the test."""
    screens = []

    def visit(path="/datasets/set/label", user="owner", worker=False, **options):
        server = screens[0].server if screens else lab.serve(*() if worker else ["--no-worker"])
        context = browser.new_context(**{"viewport": {"width": 1280, "height": 800}} | options)
        screens.append(screen := Screen(lab, context, server))
        screen.sign_in(user)
        screen.open(path)
        return screen

    yield visit
    for screen in screens:
        screen.context.close()
    assert [error for screen in screens for error in screen.errors] == []
