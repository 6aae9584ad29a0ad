import os
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from harness.project import Project

expect.set_options(timeout=60_000)


def pytest_addoption(parser):
    parser.addoption("--screenshots", type=Path, help="a folder for a picture of each test's last state")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=os.environ["CHROMIUM"], args=["--disable-quic"])


@pytest.fixture
def page(browser, request):
    """Its test fails if a script throws, or the page breaks its own policy or asks another machine for anything."""
    page, faults = browser.new_page(viewport={"width": 1200, "height": 800}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    page.on("request", lambda asked: asked.url.startswith("http://127.0.0.1:") or faults.append(asked.url))
    yield page
    if folder := request.config.getoption("screenshots"):
        page.screenshot(path=folder / f"{request.node.name}.png", full_page=True)
    page.close()
    assert faults == []
