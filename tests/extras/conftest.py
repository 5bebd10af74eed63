import os
import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Install Debian's chromium")
    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=program, args=[offline])


@pytest.fixture
def blank(browser):
    """A page that fails its test on a script error, a policy breach or a turn sent unguarded."""
    page, problems = browser.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda line: "Policy" in line.text and problems.append(line.text))

    def check(request):
        unguarded = request.url.endswith("/invocations") and "expect_turn" not in request.post_data
        if unguarded or not request.url.startswith("http://127.0.0.1:"):
            problems.append(request)

    page.on("request", check)
    yield page
    page.close()
    assert not problems
